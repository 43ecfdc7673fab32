R"C(
@tables@

static struct work work_of(xyz_controller *controller) {
  struct work w;
  w.design = &the_design;
  w.state = &controller->state;
  w.constraint = controller->constraints;
  w.model = run_circuit;
  w.context = 0;
  lay_out(&w, controller->reals, 1);
  return w;
}

enum xyz_status xyz_step(xyz_controller *controller, const real *obs, const real *targets, int target_rows,
    const real *inputs, int input_rows, real *actions) {
  const struct request request = {targets, target_rows, inputs, input_rows};
  const struct work w = work_of(controller);
  take_row(&w, obs, &request);
  copy(actions, w.action, XYZ_ACTIONS);
  return w.state->status;
}

int xyz_set_action(xyz_controller *controller, const real *actions) {
  const struct work w = work_of(controller);
  return set_action(&w, actions);
}
)C"
