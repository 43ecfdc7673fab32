R"C(
/* Compile this file with your program. Where you call it, include it after defining XYZ_DECLARATIONS_ONLY. */

/* All that a controller remembers and works in. Start it as all zeros, and read `state` after a step. */
typedef struct {
  struct xyz_state state;
  struct xyz_constraint constraints[XYZ_CONSTRAINTS];
  xyz_real reals[XYZ_REALS];
} xyz_controller;

/* Call it every XYZ_DT with the XYZ_OBS values that were just measured, and apply the XYZ_ACTIONS actions at once.

     obs      NAN for a value that is missing
     targets  target_rows x XYZ_OBS, with NAN for an observation that has none
     inputs   input_rows x XYZ_MEASURED; null and 0 if there are none

   One row of each is enough. More are a preview, and the last holds from then on. */
enum xyz_status xyz_step(xyz_controller *controller, const xyz_real *obs, const xyz_real *targets, int target_rows,
    const xyz_real *inputs, int input_rows, xyz_real *actions);

/* Says which actions have been acting since the last step, if they are not those that it gave, as under manual
   control. Before the first step they are the actions to start from, which are otherwise inferred from the model.
   If one is not finite, it changes nothing and returns 0. */
int xyz_set_action(xyz_controller *controller, const xyz_real *actions);
)C"
