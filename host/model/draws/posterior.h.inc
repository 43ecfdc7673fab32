R"C(
/* Each function takes one row, and any thread may call it at any time.

     obs      XYZ_OBS values; a regression has none
     action   XYZ_ACTIONS values: the action, a discrete one's choice, or a regression's inputs
     history  XYZ_HISTORY earlier (obs, action), newest first; null if the system has stood at (obs, action)
     dt       the time step, or for a model without a clock the logged rows; 0 is that of one usual row

   The XYZ_OUTPUTS outputs are the next observation and any reward, or a regression's targets. */

/* The mean over the draws, their spread, and the noise that more data would not remove. The last two may be null. */
void xyz_predict(const xyz_real *obs, const xyz_real *action, const xyz_real *history, xyz_real dt,
    xyz_real *mean, xyz_real *model_sd, xyz_real *noise_sd);

/* One step of a rollout under one draw, from 0 to XYZ_DRAWS - 1. An observation stops where the data did, and a
   quaternion keeps its length of 1. */
void xyz_step(int draw, const xyz_real *obs, const xyz_real *action, const xyz_real *history, xyz_real dt,
    xyz_real *outputs);

/* The outputs of one draw, or with -1 their mean over the draws, and their derivatives with the history held fixed:
   by_obs is XYZ_OUTPUTS x XYZ_OBS, and by_action is XYZ_OUTPUTS x XYZ_ACTIONS. */
void xyz_linearize(int draw, const xyz_real *obs, const xyz_real *action, const xyz_real *history, xyz_real dt,
    xyz_real *outputs, xyz_real *by_obs, xyz_real *by_action);
)C"
