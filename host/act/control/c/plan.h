/* A plan is improved by one step of sequential quadratic programming on each row (Diehl's real-time
   iteration). Its cost is the mean over the horizon of the errors' and the moves' weighted squares. Nothing
   but an error costs at rest, so the plan has no offset either. */

/* Errors are held within the first, so that the second outweighs any target. */
static const real farthest_target = 30, price_of_limits = 3000;

/* What a plan would do. */
struct outcome {
  real cost, risk;
  int is_out_of_reach, constraints;
  int horizon; /* the last row that it ran to */
};

struct run {
  const struct request* request;
  real* plan;
  int linearizes; /* it also builds the programme for a change in the plan */
  int row, check, moves;
  int moving; /* the moves that have acted so far */
  struct outcome outcome;
};

/* Holds a quantity, whose slopes by the plan are in `row`, to a range. */
static void constrain(const struct work* w, struct run* run, const real* row, real value, real low, real high,
                      real price) {
  int first = 0, end = run->moving;
  while (first < end && row[first] == 0) ++first;
  while (first < end && row[end - 1] == 0) --end;
  for (int side = -1; side <= 1 && first < end; side += 2) {
    const real room = side < 0 ? value - low : high - value;
    const int k = run->outcome.constraints;
    if (!isfinite(room)) continue;
    w->constraint[k].first = first, w->constraint[k].end = end;
    w->constraint[k].room = room, w->constraint[k].price = price;
    for (int a = first; a < end; ++a) w->rows[k * run->moves + a] = (real)side * row[a];
    ++run->outcome.constraints;
  }
}

/* Adds a quantity's weighted square to the cost. Its slopes are in `w->row`. */
static void charge(const struct work* w, struct run* run, real weight, real value) {
  weight /= (real)w->design->horizon;
  run->outcome.cost += weight * value * value / 2;
  if (!run->linearizes) return;
  add(w->gradient, weight * value, w->row, run->moving);
  add_square(w->hessian, run->moves, weight, w->row, 0, run->moving);
}

/* An action is the plan's value plus the feedback, within its bounds and its rate. */
static real act(const struct work* w, struct run* run, int i) {
  const struct design* d = w->design;
  const struct input* input = &d->input[i];
  const int n = d->states, since = run->row - input->delay;
  const real rate = input->rate / input->scale, feedback = dot(d->feedback + i * n, w->values, n);
  const real before = within(w->before[i], w->low[i], w->high[i]);
  real *by_plan = w->by_plan + (n + i) * run->moves, share = 0, value = 0;
  int k = 0, move = 0, next = 0;
  while (k + 1 < d->knots && d->knot[k + 1] <= since) ++k;
  move = next = k * d->actions + input->place;
  if (k + 1 < d->knots) {
    next += d->actions;
    share = (real)(since - d->knot[k]) / (real)(d->knot[k + 1] - d->knot[k]);
  }
  value = run->plan[move] + share * (run->plan[next] - run->plan[move]) + feedback;
  value = within(within(value, before - rate, before + rate), w->low[i], w->high[i]);
  if (since == d->knot[k]) run->plan[move] = value - feedback;
  if (since == 0) w->direction[input->place] = value;
  if (run->linearizes) {
    if (next >= run->moving) run->moving = next + 1;
    fill(by_plan, run->moving, 0);
    by_plan[move] += 1 - share, by_plan[next] += share;
    for (int s = 0; s < n; ++s)
      add(by_plan, d->feedback[i * n + s], w->by_plan + s * run->moves, run->moving);
    copy(w->row, by_plan, run->moving);
    add(w->row, -1, w->before_by_plan + i * run->moves, run->moving);
    if (since == d->knot[k]) {
      constrain(w, run, by_plan, value, w->low[i], w->high[i], price_of_bounds);
      constrain(w, run, w->row, value - before, -rate, rate, price_of_bounds);
    }
  }
  charge(w, run, input->effort, value - before);
  return value;
}

static real sd_at(const struct work* w, int j, int row) {
  const real share = row < w->design->lead ? (real)row / (real)w->design->lead : 1;
  return w->sd[j] * (1 + (w->design->output[j].growth - 1) * share);
}

/* How far an output may go towards a limit, on the side of this sign. Its sd grows with its change from now,
   so it comes the last of the way by feedback. */
static real allowed(const struct work* w, int j, int row, real sign) {
  const struct output* output = &w->design->output[j];
  const real margin = w->design->margin, most_share = (real)0.45; /* two margins leave some room between */
  const real room = sign * ((sign > 0 ? output->high : output->low) - w->now[j]) -
                    least_of(margin * sd_at(w, j, row), most_share * (output->high - output->low));
  return w->now[j] + sign * (room > 0 ? room / (1 + margin * w->slope_sd[j]) : room);
}

/* What wraps goes the short way round, unless its limits enclose less than a turn. */
static void take_target(const struct work* w, const struct request* request, int j, int row) {
  const struct design* d = w->design;
  const struct output* output = &d->output[j];
  real target = scaled_output(d, request->targets + row * d->outputs, j, w->now, 0);
  target = nearest_turn(output, target, isnan(w->target[j]) ? w->now[j] : w->target[j]);
  if (output->high - output->low < output->turn)
    target = nearest_turn(output, target, (output->low + output->high) / 2);
  w->target[j] = isfinite(target) ? target : NAN;
}

/* The plan does not come to a target if from half way on its error stays clearly more than the noise, and
   never halves. The last error alone would not do, since a preview may move on where the plan holds still. */
static void judge_reach(const struct work* w, struct run* run, int j, real value) {
  const real error = value - w->target[j], slight = (real)0.05;
  real* halfway = &w->errors[j]; /* 0 once it has come near */
  if (run->row == run->outcome.horizon / 2) *halfway = error;
  if (MATH(fabs, error) <= 3 * w->sd[j] + slight || 2 * error * *halfway <= *halfway * *halfway) *halfway = 0;
  if (run->row == run->outcome.horizon && *halfway != 0) run->outcome.is_out_of_reach = 1;
}

/* Before the loop can answer, a limit only forbids making things worse than the dead time leaves them. To
   insist on it there would take wild moves, and where the output first goes the wrong way, it would run away
   (Zafiriou, 1990). */
static void judge_limits(const struct work* w, struct run* run, int j, real value, int rows_checked) {
  const struct output* output = &w->design->output[j];
  const real sd = sd_at(w, j, run->row), change = w->slope_sd[j] * (value - w->now[j]);
  const real price = price_of_limits * (real)rows_checked / (real)w->design->horizon;
  /* A step along a bent limit passes it a little, which must not undo the step. */
  const real overlooked = sd / 4;
  real* range = w->ranges + 2 * (run->check * w->design->outputs + j);
  real* nearest = w->nearest + 2 * j; /* in sds, on each side */
  nearest[0] = least_of(nearest[0], (value - output->low) / (sd + most_of(-change, 0)));
  nearest[1] = least_of(nearest[1], (output->high - value) / (sd + most_of(change, 0)));
  if (run->row <= w->design->dead_time) w->fated[j] = value;
  if (rows_checked == 0) return;
  if (run->linearizes) {
    range[0] = allowed(w, j, run->row, -1), range[1] = allowed(w, j, run->row, 1);
    if (run->row < w->design->lead) {
      range[0] = least_of(range[0], most_of(value, w->fated[j]));
      range[1] = most_of(range[1], least_of(value, w->fated[j]));
    }
    constrain(w, run, w->row, value, range[0], range[1], price);
  }
  run->outcome.cost += price * most_of(most_of(value - range[1], range[0] - value) - overlooked, 0);
}

/* `rows_checked` is 0 between the checks, and otherwise the rows that this one stands for. */
static void judge_output(const struct work* w, struct run* run, int j, int rows_checked) {
  const struct design* d = w->design;
  const struct output* output = &d->output[j];
  const int n = d->states, m = d->inputs, is_limited = isfinite(output->low) || isfinite(output->high);
  const real* slopes = w->slopes + (n + j) * (n + m);
  real value = w->results[n + j] + w->push[n + j];
  const real target = w->target[j];
  if (isnan(target) && !is_limited) return;
  for (int i = 0; i < m; ++i) {
    if (is_late(&d->input[i])) value -= w->through[j * m + i] * (w->values[n + i] - w->before[i]);
  }
  if (run->linearizes) {
    fill(w->row, run->moving, 0);
    for (int k = 0; k < n + m; ++k) {
      const int is_before = k >= n && is_late(&d->input[k - n]);
      add(w->row, slopes[k],
          is_before ? w->before_by_plan + (k - n) * run->moves : w->by_plan + k * run->moves, run->moving);
    }
  }
  if (is_limited) judge_limits(w, run, j, value, rows_checked);
  if (isnan(target)) return;
  judge_reach(w, run, j, value);
  charge(w, run, output->weight, value - within(target, w->low_target[j], w->high_target[j]));
}

/* Where the model is unstable in a way that the feedback does not hold, a run ends once it has grown too
   sensitive to the plan for its slopes to mean anything. */
static void move_on(const struct work* w, struct run* run) {
  const real most_sensitive = w->design->most_sensitive;
  const int n = w->design->states, m = w->design->inputs, moves = run->moves;
  for (int s = 0; s < n; ++s) w->values[s] += w->results[s] + w->push[s];
  copy(w->before, w->values + n, m);
  if (!run->linearizes) return;
  fill(w->next_by_plan, n * moves, 0);
  for (int s = 0; s < n; ++s) {
    for (int k = 0; k < n + m; ++k)
      add(w->next_by_plan + s * moves, w->slopes[s * (n + m) + k], w->by_plan + k * moves, run->moving);
  }
  add(w->by_plan, 1, w->next_by_plan, n * moves);
  for (int s = 0; s < n; ++s) {
    if (dot(w->by_plan + s * moves, w->by_plan + s * moves, run->moving) > most_sensitive * most_sensitive)
      run->outcome.horizon = run->row;
  }
  copy(w->before_by_plan, w->by_plan + n * moves, m * moves);
}

/* Runs a plan through the model from the estimate. It leaves the first actions in `direction`, and the plan
   within its bounds. */
static struct outcome run_plan(const struct work* w, const struct request* request, real* plan,
                               int linearizes, int horizon) {
  const struct design* d = w->design;
  const int n = d->states, m = d->inputs, p = d->outputs, moves = d->actions * d->knots;
  const real root_half = (real)0.7071067811865476;
  struct run run = {request, plan, linearizes, 0, 0, moves, 0, {0, 0, 0, 0, horizon}};
  copy(w->values, w->estimate, n);
  for (int i = 0; i < m; ++i) {
    const struct input* input = &d->input[i];
    w->before[i] = w->past[input->line];
    /* An action stays as it is if the run ends within its delay. */
    if (!input->is_measured) w->direction[input->place] = w->past[input->line + input->delay];
  }
  fill(w->errors, p, 0);
  fill(w->target, p, NAN);
  copy(w->fated, w->now, p);
  fill(w->nearest, 2 * p, INFINITY);
  if (linearizes) {
    fill(w->by_plan, (n + m) * moves, 0);
    fill(w->before_by_plan, m * moves, 0);
    fill(w->hessian, moves * moves, 0);
    fill(w->gradient, moves, 0);
  }
  for (; run.row <= run.outcome.horizon; ++run.row) {
    const int is_check = run.row == d->check[run.check];
    const int rows_checked = !is_check ? 0 : run.check == 0 ? 1 : run.row - d->check[run.check - 1];
    for (int i = 0; i < m; ++i) {
      const struct input* input = &d->input[i];
      w->values[n + i] = run.row < input->delay ? w->past[input->line + run.row + 1]
                         : input->is_measured
                             ? measured_input(d, request, input, run.row - input->delay, w->before[i])
                             : act(w, &run, i);
    }
    w->model(w, linearizes && (is_check || run.row == 0 || run.row == d->dead_time), 1);
    for (int j = 0; j < p; ++j) {
      if (run.row < request->target_rows) take_target(w, request, j, run.row);
      if (run.row > 0) judge_output(w, &run, j, rows_checked);
    }
    move_on(w, &run);
    run.check += is_check;
  }
  for (int side = 0; side < 2 * p; ++side) run.outcome.risk += MATH(erfc, w->nearest[side] * root_half) / 2;
  if (!isfinite(dot(w->values, w->values, n))) run.outcome.cost = NAN;
  return run.outcome;
}

static void add_feedback(const struct work* w, real sign, real* actions) {
  const struct design* d = w->design;
  for (int i = 0; i < d->inputs; ++i) {
    if (!d->input[i].is_measured)
      actions[d->input[i].place] += sign * dot(d->feedback + i * d->states, w->estimate, d->states);
  }
}

/* The plan of keeping the last actions. */
static void start_plan(const struct work* w) {
  const struct design* d = w->design;
  for (const struct input* input = d->input; input < d->input + d->inputs; ++input) {
    if (!input->is_measured) w->plan[input->place] = w->past[input->line + input->delay];
  }
  add_feedback(w, -1, w->plan);
  for (int a = d->actions; a < d->actions * d->knots; ++a) w->plan[a] = w->plan[a - d->actions];
}

/* What is left of the plan after a row. */
static void shift_plan(const struct work* w) {
  const struct design* d = w->design;
  for (int a = 0; a < d->actions * (d->knots - 1); ++a) {
    const int k = a / d->actions;
    w->plan[a] += (w->plan[a + d->actions] - w->plan[a]) / (real)(d->knot[k + 1] - d->knot[k]);
  }
}

/* The share by which a value is beyond the training log. It nears 1 at half the log's range. */
static real beyond(real value, real least, real most) {
  return MATH(tanh, 2 * most_of(most_of(value - most, least - value), 0) / (most - least));
}

/* A model is not to be trusted far beyond its log. So there its slopes are uncertain, and an action goes no
   further than half the log's range past where it has lately been. */
static void prepare_plan(const struct work* w) {
  const struct design* d = w->design;
  const int n = d->states, p = d->outputs;
  real doubt = 0;
  for (int r = 0; r < n + p; ++r) w->push[r] = dot(d->loads + r * p, w->estimate + n, p);
  for (int i = 0; i < d->inputs; ++i) {
    const struct input* input = &d->input[i];
    const real last = w->past[input->line + input->delay], half = (input->most - input->least) / 2;
    const real low = scaled_input(input, input->low), high = scaled_input(input, input->high);
    w->usual[i] += (last - w->usual[i]) / (real)d->horizon;
    w->low[i] = within(least_of(least_of(input->least, w->usual[i]) - half, last), low, high);
    w->high[i] = within(most_of(most_of(input->most, w->usual[i]) + half, last), low, high);
    doubt = most_of(doubt, beyond(w->usual[i], input->least, input->most));
  }
  for (int j = 0; j < p; ++j) {
    if (d->output[j].turn == 0)
      doubt = most_of(doubt, beyond(w->now[j], d->output[j].least, d->output[j].most));
  }
  for (int j = 0; j < p; ++j) {
    if (!isnan(w->turned[j])) w->push[n + j] += w->turned[j];
    w->slope_sd[j] = most_of(d->output[j].slope_sd, doubt);
    w->low_target[j] = most_of(allowed(w, j, d->horizon, -1), w->now[j] - farthest_target);
    w->high_target[j] = least_of(allowed(w, j, d->horizon, 1), w->now[j] + farthest_target);
  }
}

/* The further a run goes, the less its slopes hold. So where a whole step makes the plan clearly worse, the
   horizon is cut, as a trust region would be, and it grows back a row at a time. */
static void adapt_horizon(const struct work* w, const struct outcome* before, real cost) {
  const struct design* d = w->design;
  const real clearly = (real)1.1, slight = (real)1e-6;
  const int least = d->dead_time + 3 * (d->lead - d->dead_time), shorter = before->horizon * 2 / 3;
  int rows = before->horizon + 1;
  if (!(cost < clearly * before->cost + slight)) rows = shorter > least ? shorter : least;
  w->state->rows_cut = rows < d->horizon ? d->horizon - rows : 0;
}

/* Takes as much of the programme's step as makes the plan better in the model itself. Leaves the actions in
   `solution`, and tells whether the programme was solved. */
static int improve_plan(const struct work* w, const struct request* request, struct outcome* outcome) {
  const struct design* d = w->design;
  const int moves = d->actions * d->knots, most_trials = 3;
  const real rounding = (real)1e-5;
  real share = 1;
  int is_solved = 0;
  prepare_plan(w);
  *outcome = run_plan(w, request, w->plan, 1, d->horizon - w->state->rows_cut);
  copy(w->row, w->direction, d->actions);
  is_solved = solve_programme(w, moves, outcome->constraints);
  for (int trial = 0; trial < most_trials; ++trial, share /= 4) {
    struct outcome tried;
    copy(w->trial, w->plan, moves);
    add(w->trial, share, w->solution, moves);
    tried = run_plan(w, request, w->trial, 0, outcome->horizon);
    if (trial == 0) adapt_horizon(w, outcome, tried.cost);
    if (!(tried.cost <= outcome->cost * (1 + rounding))) continue;
    *outcome = tried;
    copy(w->plan, w->trial, moves);
    copy(w->row, w->direction, d->actions);
    break;
  }
  copy(w->solution, w->row, d->actions);
  return is_solved;
}
