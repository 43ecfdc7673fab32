// A mass on a spring, as a co-simulation FMU of both FMI 2 and FMI 3, which answers any call that the
// standard's state machine forbids with an error and a line in the file VIOLATIONS. The test adds the
// functions that are never called, and chooses among these:
//   FRAGILE         by its stiffness, it crashes above 60, hangs above 70, fails above 80 and fatally above
//   85 EULER           one step of Euler's method for each call, in place of one of Runge and Kutta's
//   OWN_STEP        each call advances it by this time, whatever is asked
//   FIXED_STEP      its steps must all be of one length
//   SINGLE          a process may instantiate it once
//   OVERWRITES      its initialisation sets the speed to 0
//   LEAST_DAMPING   its declared min
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { kMass, kStiffness, kDamping, kForce, kPosition, kSpeed, kAcceleration, kVariables };
enum { kOk = 0, kError = 3, kFatal = 4 };
enum { kInstantiated = 1, kInitialising = 2, kStepping = 4, kInputSet = 8, kEnded = 16 };

typedef void Logger2(void* environment, const char* name, int status, const char* category, const char* text);
typedef void Logger3(void* environment, int status, const char* category, const char* text);

typedef struct {
  Logger2* logger2;
  Logger3* logger3;
  double values[kVariables];
  int mode;
  double time, step;
} Spring;

static int instances;
static bool corrupted;

static int fail(Spring* spring, int status, const char* text) {
  if (spring->logger2) spring->logger2(NULL, "spring", status, "error", text);
  if (spring->logger3) spring->logger3(NULL, status, "error", text);
  spring->mode = kEnded;
  corrupted |= status == kFatal;
  return status;
}

static int violate(Spring* spring, const char* text) {
  FILE* file = fopen(VIOLATIONS, "a");
  fprintf(file, "%s\n", text);
  fclose(file);
  return fail(spring, kError, text);
}

#define REQUIRE(condition) \
  if (corrupted || !(condition)) return violate(spring, corrupted ? "a call after a fatal error" : #condition)

static int reset(Spring* spring) {
  REQUIRE(true);
  *spring = (Spring){spring->logger2, spring->logger3, {1, 5, 0.5}, kInstantiated, NAN};
  return kOk;
}

static Spring* make(Logger2* logger2, Logger3* logger3) {
  Spring* spring = malloc(sizeof(Spring));
  *spring = (Spring){logger2, logger3};
  reset(spring);
  if (SINGLE && ++instances > 1) violate(spring, "a second instance");
  return spring;
}

static int release(Spring* spring) {
  REQUIRE(true);
  free(spring);
  return kOk;
}

static int change_mode(Spring* spring, int from, int to) {
  REQUIRE(spring->mode & from);
  REQUIRE(!isnan(spring->time));
  if (OVERWRITES && to == kStepping) spring->values[kSpeed] = 0;
  spring->mode = to;
  return kOk;
}

static double acceleration(const double* v, double position, double speed) {
  return (v[kForce] - v[kStiffness] * position - v[kDamping] * speed) / v[kMass];
}

static int get(Spring* spring, const unsigned* references, size_t count, double* values) {
  REQUIRE(spring->mode & (kInitialising | kStepping));
  double* v = spring->values;
  v[kAcceleration] = acceleration(v, v[kPosition], v[kSpeed]);
  for (size_t i = 0; i < count; ++i) values[i] = v[references[i]];
  return kOk;
}

static int set(Spring* spring, const unsigned* references, size_t count, const double* values) {
  for (size_t i = 0; i < count; ++i) {
    const int for_input = kInitialising | kStepping | kInputSet;
    REQUIRE(spring->mode & (references[i] == kForce ? for_input : kInstantiated | kInitialising));
    REQUIRE(references[i] != kDamping || values[i] >= LEAST_DAMPING);
    REQUIRE(references[i] != kForce || fabs(values[i]) <= 10);
    spring->values[references[i]] = values[i];
  }
  if (spring->mode == kStepping) spring->mode = kInputSet;
  return kOk;
}

static int step(Spring* spring, double time, double dt) {
  REQUIRE(spring->mode & (kStepping | kInputSet));
  REQUIRE(dt > 0 && fabs(time - spring->time) < 1e-12);
  REQUIRE(!FIXED_STEP || spring->step == 0 || dt == spring->step);
  spring->mode = kStepping, spring->time = time + dt, spring->step = dt;
  double* v = spring->values;
  if (FRAGILE && v[kStiffness] > 80)
    return fail(spring, v[kStiffness] > 85 ? kFatal : kError, "the spring broke");
  if (FRAGILE && v[kStiffness] > 70) pause();
  if (FRAGILE && v[kStiffness] > 60) abort();
  if (OWN_STEP > 0) dt = OWN_STEP;
  const double position = v[kPosition], speed = v[kSpeed], shares[] = {0, 0.5, 0.5, 1},
               weights[] = {1, 2, 2, 1};
  double rate = 0, change = 0;
  for (int stage = 0; stage < (EULER ? 1 : 4); ++stage) {
    const double ahead = position + shares[stage] * dt * rate;
    rate = speed + shares[stage] * dt * change;
    change = acceleration(v, ahead, rate);
    v[kPosition] += (EULER ? 1 : weights[stage] / 6) * dt * rate;
    v[kSpeed] += (EULER ? 1 : weights[stage] / 6) * dt * change;
  }
  return kOk;
}

Spring* fmi2Instantiate(const char* name, int type, const char* guid, const char* resources,
                        Logger2** callbacks) {
  return make(callbacks[0], NULL);
}
void fmi2FreeInstance(Spring* spring) { release(spring); }
int fmi2Reset(Spring* spring) { return reset(spring); }
int fmi2SetupExperiment(Spring* spring, int has_tolerance, double tolerance, double time) {
  spring->time = time;
  return change_mode(spring, kInstantiated, kInstantiated);
}
int fmi2EnterInitializationMode(Spring* spring) { return change_mode(spring, kInstantiated, kInitialising); }
int fmi2ExitInitializationMode(Spring* spring) { return change_mode(spring, kInitialising, kStepping); }
int fmi2Terminate(Spring* spring) { return change_mode(spring, kStepping | kInputSet, kEnded); }
int fmi2GetReal(Spring* spring, const unsigned* references, size_t count, double* values) {
  return get(spring, references, count, values);
}
int fmi2SetReal(Spring* spring, const unsigned* references, size_t count, const double* values) {
  return set(spring, references, count, values);
}
int fmi2DoStep(Spring* spring, double time, double dt) { return step(spring, time, dt); }

Spring* fmi3InstantiateCoSimulation(const char* name, const char* token, const char* resources, bool visible,
                                    bool logging, bool events, bool early, const unsigned* required,
                                    size_t count, void* environment, Logger3* logger) {
  return make(NULL, logger);
}
void fmi3FreeInstance(Spring* spring) { release(spring); }
int fmi3Reset(Spring* spring) { return reset(spring); }
int fmi3EnterInitializationMode(Spring* spring, bool has_tolerance, double tolerance, double time) {
  spring->time = time;
  return change_mode(spring, kInstantiated, kInitialising);
}
int fmi3ExitInitializationMode(Spring* spring) { return fmi2ExitInitializationMode(spring); }
int fmi3Terminate(Spring* spring) { return fmi2Terminate(spring); }
int fmi3GetFloat64(Spring* spring, const unsigned* references, size_t count, double* values) {
  return get(spring, references, count, values);
}
int fmi3SetFloat64(Spring* spring, const unsigned* references, size_t count, const double* values) {
  return set(spring, references, count, values);
}
int fmi3DoStep(Spring* spring, double time, double dt) { return step(spring, time, dt); }
