/* One row of the loop. */

/* Says which actions are acting now, in the data's units, if they are not those of the last step. Gives 0,
   and takes none of them, if one is not finite. */
static int set_action(const struct work* w, const real* action) {
  const struct design* d = w->design;
  for (int c = 0; c < d->actions; ++c) {
    if (!isfinite(action[c])) return 0;
  }
  for (const struct input* input = d->input; input < d->input + d->inputs; ++input) {
    if (input->is_measured) continue;
    w->action[input->place] = action[input->place];
    w->past[input->line + input->delay] = scaled_input(input, action[input->place]);
  }
  w->state->has_action = 1;
  return 1;
}

/* Brings the estimate to this row. Gives the count of measurements that are missing. */
static int observe(const struct work* w, const real* obs, const struct request* request) {
  const struct design* d = w->design;
  int has_measurement = 0, missing = 0;
  for (int j = 0; j < d->outputs; ++j) {
    const real size = MATH(fabs, (obs[j] - d->output[j].middle) / d->output[j].scale);
    has_measurement |= size < absurd * absurd;
    if (d->output[j].turn == 0 && size + absurd < MATH(fabs, w->now[j]))
      w->state->is_started = 0; /* it is the estimate that is absurd */
  }
  if (w->state->is_started) {
    predict(w);
    return correct(w, obs, request);
  }
  start_estimate(w, obs, request);
  missing = correct(w, obs, request);
  start_plan(w);
  w->state->is_started = has_measurement; /* until then the actions stay as they are */
  return missing;
}

/* Ends a row, under the actions in `action`. */
static void end_row(const struct work* w, const struct request* request) {
  const struct design* d = w->design;
  for (const struct input* input = d->input; input < d->input + d->inputs; ++input) {
    real* line = w->past + input->line;
    const real value = input->is_measured ? measured_input(d, request, input, 0, line[input->delay])
                                          : scaled_input(input, w->action[input->place]);
    copy(line, line + 1, input->delay);
    line[input->delay] = value;
  }
  w->state->has_action = 1;
  shift_plan(w);
}

/* The bounds and the rates are applied last, in the data's units, so that no rounding breaks them. */
static void take_actions(const struct work* w) {
  const struct design* d = w->design;
  const real rounding = (real)(sizeof(real) == sizeof(float) ? 2e-7 : 4e-16);
  for (const struct input* input = d->input; input < d->input + d->inputs; ++input) {
    real last = 0, rate = 0;
    if (input->is_measured) continue;
    last = w->action[input->place];
    rate = most_of(input->rate * (1 - rounding) - rounding * MATH(fabs, last), 0);
    w->action[input->place] =
        within(input->middle + input->scale * w->solution[input->place], last - rate, last + rate);
  }
}

static int is_seen_over_limits(const struct work* w, const real* obs) {
  for (int j = 0; j < w->design->outputs; ++j) {
    const struct output* output = &w->design->output[j];
    const real value = nearest_turn(output, (obs[j] - output->middle) / output->scale, w->now[j]);
    if (isfinite(output->low) && (value < output->low || obs[j] <= output->low_clip)) return 1;
    if (isfinite(output->high) && (value > output->high || obs[j] >= output->high_clip)) return 1;
  }
  return 0;
}

/* Leaves the actions in `action`, and how it went in `state`. */
static void take_row(const struct work* w, const real* obs, const struct request* request) {
  const struct design* d = w->design;
  struct xyz_state* state = w->state;
  struct outcome outcome = {NAN, 1, 0, 0, 0};
  const int missing = observe(w, obs, request), was_started = state->is_started;
  const int is_solved = was_started && improve_plan(w, request, &outcome);
  int has_limits = 0;
  if (isfinite(outcome.cost) && isfinite(dot(w->solution, w->solution, d->actions))) {
    take_actions(w);
  } else { /* the model has run away: keep the actions, and start afresh on the next row */
    state->is_started = 0;
    outcome.risk = 1;
  }
  for (const struct input* input = d->input; input < d->input + d->inputs; ++input) {
    if (!input->is_measured)
      w->action[input->place] = within(w->action[input->place], input->low, input->high);
  }
  end_row(w, request);
  for (int j = 0; j < d->outputs; ++j)
    has_limits |= isfinite(d->output[j].low) || isfinite(d->output[j].high);
  state->risk = !has_limits ? 0 : is_seen_over_limits(w, obs) ? 1 : least_of(outcome.risk, 1);
  state->meets_limits = state->risk <= d->allowed_risk;
  state->status = missing > 0 && (is_solved || !was_started) ? XYZ_MISSING
                  : !is_solved || !state->is_started         ? XYZ_UNCONVERGED
                  : outcome.is_out_of_reach                  ? XYZ_OUT_OF_REACH
                                                             : XYZ_OK;
}
