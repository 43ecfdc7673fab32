R"C(
/* The prediction is the median of several components. Each has a state x, and for a row's inputs u and logged outputs y:

     z = [1, x, cos a - 1, u]       a is the first ANGLES states, and their places in x hold sin a
     h = tanh(W z)
     [change, outputs] = M [z, h]   and a is added to the first ANGLES outputs
     x = x + dt / XYZ_DT * change + L (y - outputs)

   The last term acts only in an estimate, which starts from E times the first outputs. The weights are W, M, L and E. */
struct component {
  int states, hidden;
  int first; /* the place of its states in the vector */
  long offset, size; /* of its weights, which those of its EACH draws follow */
  real probe; /* a draw is close to its component; their differences over this add up to the variance */
  real gain;  /* and each, times this, is that of a draw from the posterior */
};

/* A scaled value is (logged - shift) / scale. */
struct input {
  real shift, scale;
  int delay, line; /* in rows; the place in the vector of its waiting values, oldest first */
};

struct output {
  int column; /* the outputs are the angles, and then the other observations */
  real shift, scale;
  real spread; /* multiplies the model's own sd */
};

@tables@

/* One component or draw on one row. */
struct pass {
  real terms[TERMS]; /* [z, h] */
  real results[RESULTS];
};

static int features_of(const struct component *part) { return 1 + part->states + ANGLES + XYZ_ACTIONS; }
static int terms_of(const struct component *part) { return features_of(part) + part->hidden; }

/* Particle 0 is the component itself, and the others are its draws. */
static const float *hidden_weights(const struct component *part, int particle) {
  return &weights[part->offset + particle * part->size];
}
static const float *readout(const struct component *part, int particle) {
  return hidden_weights(part, particle) + part->hidden * features_of(part);
}
static const float *observer(const struct component *part, int particle) {
  return readout(part, particle) + (part->states + XYZ_OBS) * terms_of(part);
}
static real *states_of(xyz_state *state, const struct component *part, int particle) {
  return particle == 0 ? &state->vector[part->first] : &state->drawn[part->first * EACH + (particle - 1) * part->states];
}

static real dot(const float *w, const real *values, int size) {
  real sum = 0;
  for (int k = 0; k < size; ++k) sum += (real)w[k] * values[k];
  return sum;
}

static real pace_of(real dt) { return dt > 0 ? dt / (real)XYZ_DT : 1; }

static void forward(const struct component *part, int particle, const real *x, const real *u, struct pass *pass) {
  const int features = features_of(part), terms = terms_of(part);
  real *z = pass->terms;
  *z++ = 1;
  for (int i = 0; i < part->states; ++i) *z++ = i < ANGLES ? MATH(sin, x[i]) : x[i];
  for (int i = 0; i < ANGLES; ++i) *z++ = MATH(cos, x[i]) - 1;
  for (int i = 0; i < XYZ_ACTIONS; ++i) *z++ = u[i];
  for (int h = 0; h < part->hidden; ++h) {
    const real sum = dot(hidden_weights(part, particle) + h * features, pass->terms, features);
    *z++ = MATH(tanh, sum);
  }
  for (int r = 0; r < part->states + XYZ_OBS; ++r) {
    pass->results[r] = dot(readout(part, particle) + r * terms, pass->terms, terms);
  }
  for (int j = 0; j < ANGLES; ++j) pass->results[part->states + j] += x[j];
}

/* Scales an action, and exchanges a delayed one for the oldest that waits. */
static void take_action(real *vector, const real *action, real *u) {
  for (int i = 0; i < XYZ_ACTIONS; ++i) {
    real *line = vector + inputs[i].line;
    u[i] = (action[i] - inputs[i].shift) / inputs[i].scale;
    for (int k = inputs[i].delay - 1; k >= 0; --k) {
      const real older = line[k];
      line[k] = u[i];
      u[i] = older;
    }
  }
}

/* Moves one particle over a row. `logged` is null outside an estimate. */
static void move(xyz_state *state, const struct component *part, int particle, const real *u, const real *logged,
    real dt, real *y) {
  real *x = states_of(state, part, particle);
  struct pass pass;
  forward(part, particle, x, u, &pass);
  for (int j = 0; j < XYZ_OBS; ++j) y[j] = pass.results[part->states + j];
  for (int i = 0; i < part->states; ++i) {
    real next = x[i] + pace_of(dt) * pass.results[i];
    for (int j = 0; logged && j < XYZ_OBS; ++j) {
      if (!isnan(logged[j])) next += (real)observer(part, particle)[i * XYZ_OBS + j] * (logged[j] - y[j]);
    }
    x[i] = next < -BOUND ? -BOUND : next > BOUND ? BOUND : next;
  }
}

/* The components whose values are the two middle ones, which are the same for an odd count. */
static void find_middle(const real *values, int *middle) {
  middle[0] = middle[1] = 0;
  for (int c = 0; c < COMPONENTS; ++c) {
    int rank = 0;
    for (int other = 0; other < COMPONENTS; ++other) {
      rank += values[other] < values[c] || (other < c && values[other] == values[c]);
    }
    if (rank == (COMPONENTS - 1) / 2) middle[0] = c;
    if (rank == COMPONENTS / 2) middle[1] = c;
  }
}

static real median(const real *values) {
  int middle[2];
  find_middle(values, middle);
  return (values[middle[0]] + values[middle[1]]) / 2;
}

static real scaled_obs(const real *obs, int row, int j) {
  return (obs[row * XYZ_OBS + outputs[j].column] - outputs[j].shift) / outputs[j].scale;
}

/* Adds to every first state what the first logged value of one output gives. */
static void encode(xyz_state *state, int j, real value) {
  for (const struct component *part = components; part < components + COMPONENTS; ++part) {
    for (int particle = 0; particle <= EACH; ++particle) {
      const float *encoder = observer(part, particle) + part->states * XYZ_OBS;
      real *x = states_of(state, part, particle);
      for (int i = 0; i < part->states; ++i) {
        x[i] += (real)encoder[i * XYZ_OBS + j] * (j < ANGLES ? MATH(sin, value) : value);
      }
      if (j < ANGLES) x[j] += value;
    }
  }
}

void xyz_estimate(xyz_state *state, int rows, const real *obs, const real *actions, const real *dt) {
  const int first = rows > XYZ_WARM_UP ? rows - XYZ_WARM_UP : 0;
  const real turn = (real)6.283185307179586;
  real u[XYZ_ACTIONS + 1] = {0}, logged[XYZ_OBS], last[XYZ_OBS] = {0}, turned[XYZ_OBS] = {0}, y[XYZ_OBS];
  *state = (xyz_state){.steps = 0};
  if (rows < 1) return;
  for (int j = 0; j < XYZ_OBS; ++j) {
    int row = first;
    while (row < rows && isnan(scaled_obs(obs, row, j))) ++row;
    if (row < rows) encode(state, j, last[j] = scaled_obs(obs, row, j));
  }
  for (int row = first - DELAY; row < rows; ++row) {
    if (XYZ_ACTIONS > 0) take_action(state->vector, actions + (row < 0 ? 0 : row) * XYZ_ACTIONS, u);
    if (row < first) continue; /* these only fill the delays */
    for (int j = 0; j < XYZ_OBS; ++j) {
      logged[j] = scaled_obs(obs, row, j);
      if (j >= ANGLES || isnan(logged[j])) continue;
      turned[j] = turn * MATH(round, (last[j] - logged[j]) / turn);
      last[j] = logged[j] += turned[j];
    }
    for (const struct component *part = components; part < components + COMPONENTS; ++part) {
      for (int particle = 0; particle <= EACH; ++particle) move(state, part, particle, u, logged, dt ? dt[row] : 0, y);
    }
  }
  for (int j = 0; j < ANGLES; ++j) { /* an angle goes on from its last logged value */
    for (const struct component *part = components; part < components + COMPONENTS; ++part) {
      for (int particle = 0; particle <= EACH; ++particle) states_of(state, part, particle)[j] -= turned[j];
    }
  }
}

/* Between the middles of two bins, each four times as long as the last, it follows a power of the step. */
static real noise_at(unsigned long step, int j) {
  real place = MATH(log2, ((real)step + 1) / MIDDLE) / 2;
  int bin;
  place = place < 0 ? 0 : place > BINS - 1 ? BINS - 1 : place;
  bin = place < BINS - 2 ? (int)place : BINS - 2;
  place -= (real)bin;
  return MATH(exp, (1 - place) * (real)log_noise[bin * XYZ_OBS + j] + place * (real)log_noise[(bin + 1) * XYZ_OBS + j]);
}

void xyz_step(xyz_state *state, const real *action, real dt, real *obs, real *model_sd, real *noise_sd, real *draws) {
  real u[XYZ_ACTIONS + 1] = {0}, y[COMPONENTS][EACH + 1][XYZ_OBS];
  take_action(state->vector, action, u);
  for (int c = 0; c < COMPONENTS; ++c) {
    for (int particle = 0; particle <= EACH; ++particle) move(state, &components[c], particle, u, 0, dt, y[c][particle]);
  }
  for (int j = 0; j < XYZ_OBS; ++j) {
    const struct output *output = &outputs[j];
    real values[COMPONENTS], variances[COMPONENTS] = {0}, middle, between;
    for (int c = 0; c < COMPONENTS; ++c) values[c] = y[c][0][j];
    middle = median(values);
    for (int c = 0; c < COMPONENTS; ++c) {
      for (int k = 0; k < EACH; ++k) {
        const real gap = y[c][1 + k][j] - values[c];
        const real drawn = middle + output->spread * (values[c] + components[c].gain * gap - middle);
        variances[c] += (gap / components[c].probe) * (gap / components[c].probe);
        if (draws) draws[(c * EACH + k) * XYZ_OBS + output->column] = drawn * output->scale + output->shift;
      }
      values[c] = MATH(fabs, values[c] - middle);
    }
    between = median(values) / (real)QUARTILE;
    obs[output->column] = middle * output->scale + output->shift;
    if (model_sd) model_sd[output->column] = output->scale * output->spread * MATH(sqrt, median(variances) + between * between);
    if (noise_sd) noise_sd[output->column] = output->scale * noise_at(state->steps, j);
  }
  if (state->steps + 1 > 0) ++state->steps;
}

/* Adds `gain` times the derivatives of one result to a row of those by the vector, and to one of those by the action. */
static void add_slopes(const struct component *part, const struct pass *pass, int result, real gain, real *by_vector,
    real *by_action) {
  const int features = features_of(part);
  const float *m = readout(part, 0) + result * terms_of(part);
  for (int k = 1; k < features; ++k) {
    const int i = k - 1, angle = i - part->states, input = angle - ANGLES;
    real slope = (real)m[k];
    for (int h = 0; h < part->hidden; ++h) {
      const real unit = pass->terms[features + h];
      slope += (real)m[features + h] * (1 - unit * unit) * (real)hidden_weights(part, 0)[h * features + k];
    }
    slope *= gain;
    if (angle < 0) by_vector[part->first + i] += i < ANGLES ? slope * (pass->terms[k + part->states] + 1) : slope;
    else if (input < 0) by_vector[part->first + angle] -= slope * pass->terms[1 + angle];
    else if (inputs[input].delay > 0) by_vector[inputs[input].line] += slope;
    else by_action[input] += slope / inputs[input].scale;
  }
}

void xyz_linearize(const xyz_state *state, const real *action, real dt, real *a, real *b, real *c, real *d) {
  real u[XYZ_ACTIONS + 1] = {0}, y[XYZ_OBS][COMPONENTS];
  struct pass pass;
  for (long k = 0; k < (long)XYZ_STATES * XYZ_STATES; ++k) a[k] = 0;
  for (int k = 0; k < XYZ_STATES * XYZ_ACTIONS; ++k) b[k] = 0;
  for (int k = 0; k < XYZ_OBS * XYZ_STATES; ++k) c[k] = 0;
  for (int k = 0; k < XYZ_OBS * XYZ_ACTIONS; ++k) d[k] = 0;
  for (int i = 0; i < XYZ_ACTIONS; ++i) {
    const long line = inputs[i].line, newest = line + inputs[i].delay - 1;
    u[i] = inputs[i].delay > 0 ? state->vector[line] : (action[i] - inputs[i].shift) / inputs[i].scale;
    for (long k = line; k < newest; ++k) a[k * XYZ_STATES + k + 1] = 1;
    if (inputs[i].delay > 0) b[newest * XYZ_ACTIONS + i] = 1 / inputs[i].scale;
  }
  for (int n = 0; n < COMPONENTS; ++n) {
    const struct component *part = &components[n];
    forward(part, 0, state->vector + part->first, u, &pass);
    for (int j = 0; j < XYZ_OBS; ++j) y[j][n] = pass.results[part->states + j];
    for (int i = 0; i < part->states; ++i) {
      const long row = part->first + i;
      a[row * XYZ_STATES + row] = 1;
      add_slopes(part, &pass, i, pace_of(dt), a + row * XYZ_STATES, b + row * XYZ_ACTIONS);
    }
  }
  for (int j = 0; j < XYZ_OBS; ++j) {
    const int row = outputs[j].column;
    int middle[2];
    find_middle(y[j], middle);
    for (int half = 0; half < 2; ++half) {
      const struct component *part = &components[middle[half]];
      forward(part, 0, state->vector + part->first, u, &pass);
      add_slopes(part, &pass, part->states + j, outputs[j].scale / 2, c + row * XYZ_STATES, d + row * XYZ_ACTIONS);
      if (j < ANGLES) c[row * XYZ_STATES + part->first + j] += outputs[j].scale / 2;
    }
  }
}
)C"
