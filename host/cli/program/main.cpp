#include "host/cli/run.hpp"

int main(int argc, char** argv) { return credence::cli::run({argv + 1, argv + argc}); }
