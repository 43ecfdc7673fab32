/* An extended Kalman filter of the model's state and of one lasting disturbance for each output. Those make
   its prediction agree with the measurements at rest, which is what removes an offset (Pannocchia and
   Rawlings, 2003). */

/* An innovation or a running mean of them is a surprise at this many of its standard deviations. */
static const real surprising = 4;
/* A value so many of the log's standard deviations from where it should be is no measurement. */
static const real absurd = 1000;

/* Whether an input reaches a row's outputs only after they are measured. */
static int is_late(const struct input* input) { return !input->is_measured && input->delay == 0; }

static real scaled_input(const struct input* input, real logged) {
  return (logged - input->middle) / input->scale;
}

/* A measured input so many rows from now, or `otherwise`. */
static real measured_input(const struct design* d, const struct request* request, const struct input* input,
                           int row, real otherwise) {
  real value = otherwise;
  if (row < request->input_rows)
    value = scaled_input(input, request->inputs[row * (d->inputs - d->actions) + input->place]);
  return MATH(fabs, value) < absurd ? value : otherwise;
}

static real nearest_turn(const struct output* output, real value, real near) {
  return output->turn > 0 ? value + output->turn * MATH(round, (near - value) / output->turn) : value;
}

/* Runs the model at the estimate, under the inputs that are in `values`, and adds the disturbances. */
static void run_estimate(const struct work* w) {
  const int n = w->design->states, p = w->design->outputs;
  copy(w->values, w->estimate, n);
  w->model(w, 1, 0);
  for (int r = 0; r < n + p; ++r) w->results[r] += dot(w->design->loads + r * p, w->estimate + n, p);
}

/* The slopes of one result by the estimate. */
static void take_slopes(const struct work* w, int result, real* row) {
  const struct design* d = w->design;
  copy(row, w->slopes + result * (d->states + d->inputs), d->states);
  copy(row + d->states, d->loads + result * d->outputs, d->outputs);
}

/* One of a row of outputs in the data's units. A quaternion q is also -q, and takes the sign that is nearer.
   A measurement of some of its parts has that doubt too, but a target for some of them means what it says. */
static real scaled_output(const struct design* d, const real* logged, int j, const real* near,
                          int is_measured) {
  const struct output* output = &d->output[j];
  real agreement = 0;
  for (int k = 0; output->quaternion >= 0 && k < d->outputs; ++k) {
    if (d->output[k].quaternion == output->quaternion && (isfinite(logged[k]) || !is_measured))
      agreement += logged[k] * (d->output[k].middle + d->output[k].scale * near[k]);
  }
  return ((agreement < 0 ? -logged[j] : logged[j]) - output->middle) / output->scale;
}

/* Writes what was measured less the last results, or NAN for what tells nothing, as a sensor at the end of
   its range does of a value beyond it. Gives the count of those. */
static int find_errors(const struct work* w, const real* obs) {
  const struct design* d = w->design;
  const real* expected = w->results + d->states;
  const real most =
      w->state->is_started ? absurd : absurd * absurd; /* a machine may start far from its log */
  int missing = 0;
  for (int j = 0; j < d->outputs; ++j) {
    const struct output* output = &d->output[j];
    const real value = scaled_output(d, obs, j, expected, 1),
               error = nearest_turn(output, value - expected[j], 0);
    const int tells = MATH(fabs, error) < most && MATH(fabs, value) < absurd * absurd * absurd &&
                      !(error < 0 ? obs[j] >= output->high_clip : obs[j] <= output->low_clip);
    w->errors[j] = tells ? error : NAN;
    missing += !tells;
  }
  return missing;
}

static void hold_input(const struct work* w, int i, real value) {
  const struct input* input = &w->design->input[i];
  fill(w->past + input->line, input->delay + 1, value);
  w->values[w->design->states + i] = w->usual[i] = value;
}

/* One step of Gauss-Newton towards an estimate that is at rest and gives these measurements. Where none does
   both, as for a machine in motion, the measurements count for more. */
static void approach_rest(const struct work* w, const real* obs) {
  const struct design* d = w->design;
  const int n = d->states, size = n + d->outputs;
  const real damping = (real)1e-4, measured = 100;
  real reach = 1, longest = 0, *step = w->other_line;
  run_estimate(w);
  find_errors(w, obs);
  fill(w->square, size * size, 0);
  fill(step, size, 0);
  for (int r = 0; r < size; ++r) {
    const real error = r < n ? -w->results[r] : w->errors[r - n];
    real squares = 0;
    take_slopes(w, r, w->line);
    for (int j = 0; j < d->outputs; ++j) w->line[n + j] *= d->output[j].load < 0 ? 0 : 1;
    squares = dot(w->line, w->line, size) / (r < n ? 1 : measured);
    w->square[r * size + r] += damping;
    if (squares == 0 || isnan(error)) continue;
    add_square(w->square, size, 1 / squares, w->line, 0, size);
    add(step, error / squares, w->line, size);
    if (r >= n) reach = most_of(reach, MATH(fabs, error));
  }
  factorize(w->square, size);
  substitute(w->square, size, step);
  for (int r = 0; r < size; ++r) longest = most_of(longest, MATH(fabs, step[r]));
  add(w->estimate, longest > reach ? reach / longest : 1, step, size);
}

/* Without a history, the machine is taken to be at rest under the present action. If that is not known, it is
   the action that holds the model at these measurements. */
static void start_estimate(const struct work* w, const real* obs, const struct request* request) {
  const struct design* d = w->design;
  const int n = d->states, size = n + d->outputs, iterations = 12;
  fill(w->estimate, size, 0);
  for (int i = 0; i < d->inputs; ++i) {
    const struct input* input = &d->input[i];
    if (!input->is_measured && !w->state->has_action)
      w->action[input->place] = within(input->middle, input->low, input->high);
    hold_input(w, i,
               input->is_measured ? measured_input(d, request, input, 0, 0)
                                  : scaled_input(input, w->action[input->place]));
  }
  for (int iteration = 0; iteration < iterations; ++iteration) {
    approach_rest(w, obs);
    for (int j = 0; !w->state->has_action && j < d->outputs; ++j) {
      const int i = d->output[j].load;
      const struct input* input = &d->input[i < 0 ? 0 : i];
      real *action = &w->action[input->place], held = 0;
      if (i < 0 || !isfinite(w->estimate[n + j])) continue;
      *action = within(*action + input->scale * w->estimate[n + j], input->low, input->high);
      held = scaled_input(input, *action);
      w->estimate[n + j] -= held - w->usual[i];
      hold_input(w, i, held);
    }
  }
  copy(w->variance, d->settled, size * size);
  for (int j = 0; j < d->outputs; ++j)
    w->misses[j] = 2 * d->output[j].noise, w->last_seen[j] = 0, w->gate[j] = 1;
  fill(w->bias, d->outputs, 0);
  fill(w->turned, d->outputs, NAN);
}

/* Moves the estimate over the last row. */
static void predict(const struct work* w) {
  const struct design* d = w->design;
  const int n = d->states, size = n + d->outputs;
  const real most_variance = 10000; /* keeps finite what no sensor sees */
  real* slopes = w->other_square;
  for (int i = 0; i < d->inputs; ++i) w->values[n + i] = w->past[d->input[i].line];
  run_estimate(w);
  add(w->estimate, 1, w->results, n);
  for (int r = 0; r < n; ++r) take_slopes(w, r, slopes + r * size);
  for (int side = 0; side < 2; ++side) { /* F P F' is (F (F P)')' */
    copy(w->square, w->variance, size * size);
    for (int r = 0; r < n; ++r) {
      for (int k = 0; k < size; ++k)
        add(w->square + r * size, slopes[r * size + k], w->variance + k * size, size);
    }
    for (int r = 0; r < size; ++r) {
      for (int k = 0; k < size; ++k) w->variance[r * size + k] = w->square[k * size + r];
    }
  }
  for (int r = 0; r < size; ++r) {
    w->line[r] = MATH(sqrt, most_variance / most_of(w->variance[r * size + r], most_variance));
    for (int k = 0; k <= r; ++k) {
      w->variance[r * size + k] = w->variance[k * size + r] =
          w->line[r] * w->line[k] * w->variance[r * size + k] + d->drift[r * size + k];
    }
  }
}

/* Leaves an output's slopes in `line` and its covariance with the estimate in `other_line`, and gives the
   variance of its measurement. */
static real variance_of(const struct work* w, int j) {
  const int n = w->design->states, size = n + w->design->outputs;
  take_slopes(w, n + j, w->line);
  for (int r = 0; r < size; ++r) w->other_line[r] = dot(w->variance + r * size, w->line, size);
  return most_of(dot(w->line, w->other_line, size), 0) + w->design->output[j].noise;
}

/* Compares the errors with what was expected of them, and sets how uncertain each output is. The filter's own
   variance is tuned for quick answers to disturbances, so the errors' running mean square corrects it. What
   it has grown by since the last measurement is added to that. */
static void judge_errors(const struct work* w) {
  const real quick = (real)0.2, slow = (real)0.02, widening = 5;
  w->state->surprised = 0;
  for (int j = 0; j < w->design->outputs; ++j) {
    const real variance = variance_of(w, j), noise = w->design->output[j].noise;
    const real usual = least_of(variance, most_of(w->misses[j], 2 * noise));
    const real expected = least_of(variance, usual + most_of(variance - w->last_seen[j], 0));
    const real sd = MATH(sqrt, expected), most = surprising * sd;
    real* error = &w->errors[j];
    if (!isnan(*error)) {
      /* A wild value may be a glitch, so it is believed by degrees. */
      const real believed = within(*error, -most * w->gate[j], most * w->gate[j]);
      int is_surprising = MATH(fabs, *error) > most;
      w->gate[j] = is_surprising ? least_of(widening * w->gate[j], absurd * absurd) : 1;
      w->bias[j] += quick * (within(*error, -most, most) / sd - w->bias[j]);
      is_surprising |= w->bias[j] * w->bias[j] > surprising * surprising * quick / (2 - quick);
      *error = believed;
      w->misses[j] += (is_surprising || w->misses[j] > most * most ? quick : slow) *
                      (believed * believed * usual / expected - w->misses[j]);
      w->last_seen[j] = variance;
      w->state->surprised |= is_surprising;
    }
    w->sd[j] = MATH(sqrt, most_of(w->misses[j], noise) + most_of(variance - w->last_seen[j], 0));
  }
}

/* The estimate of what wraps may be on any turn. Its limits are on the turn of its first measurement, unless
   they enclose less than a turn. */
static void turn_to_limits(const struct work* w, const real* obs, int j) {
  const struct output* output = &w->design->output[j];
  const real near = output->high - output->low < output->turn ? (output->low + output->high) / 2
                                                              : (obs[j] - output->middle) / output->scale;
  if (isnan(w->turned[j]) && !isnan(w->errors[j]))
    w->turned[j] = nearest_turn(output, w->now[j], near) - w->now[j];
  if (!isnan(w->turned[j])) w->now[j] += w->turned[j];
}

/* Takes in this row's measurements, one at a time. Gives the count of those that are missing. */
static int correct(const struct work* w, const real* obs, const struct request* request) {
  const struct design* d = w->design;
  const int n = d->states, m = d->inputs, p = d->outputs, size = n + p;
  real* moved = w->push;
  int missing = 0;
  for (int i = 0; i < m; ++i) {
    const struct input* input = &d->input[i];
    const real last = w->past[input->line + input->delay];
    w->values[n + i] = input->delay > 0     ? w->past[input->line + 1]
                       : input->is_measured ? measured_input(d, request, input, 0, last)
                                            : last;
    if (input->is_measured && isnan(measured_input(d, request, input, 0, NAN))) ++missing;
  }
  run_estimate(w);
  missing += find_errors(w, obs);
  judge_errors(w);
  fill(moved, size, 0);
  for (int j = 0; j < p; ++j) {
    real variance = 0;
    if (isnan(w->errors[j])) continue;
    variance = variance_of(w, j);
    add(moved, (w->errors[j] - dot(w->line, moved, size)) / variance, w->other_line, size);
    for (int r = 0; r < size; ++r)
      add(w->variance + r * size, -w->other_line[r] / variance, w->other_line, size);
  }
  add(w->estimate, 1, moved, size);
  for (int j = 0; j < p; ++j) {
    take_slopes(w, n + j, w->line);
    w->now[j] = w->results[n + j] + dot(w->line, moved, size);
    turn_to_limits(w, obs, j);
    copy(w->through + j * m, w->slopes + (n + j) * (n + m) + n, m);
  }
  return missing;
}
