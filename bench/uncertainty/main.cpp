// Whether the uncertainty of a default fit can be trusted, on real logs and on simulated ones.
#include "bench/support/program.hpp"
#include "bench/uncertainty/studies.hpp"
#include "host/base/options/names.hpp"

namespace credence::bench {

namespace {

int run(const Flags& flags) {
  const std::map<std::string, void (*)(const FitOptions&)> studies{{"arm", held_out_runs},
                                                                   {"clocks", mixed_clocks},
                                                                   {"tanks", hidden_state},
                                                                   {"noise", known_noise},
                                                                   {"far", far_from_data}};
  const FitOptions base{.seed = static_cast<std::uint64_t>(flags.count("seed")),
                        .compute = {detail::parse_name<BackendKind>("--backend", flags.text("backend")),
                                    flags.count("threads")}};
  for (const std::string& name : flags.list("studies")) {
    detail::require(studies.contains(name), "there is no study '{}'", name);
    fmt::print("\n{}\n", name);
    studies.at(name)(base);
  }
  return 0;
}

}  // namespace

}  // namespace credence::bench

int main(int argc, char** argv) {
  return credence::bench::run_program(
      argc, argv,
      {{"studies", "arm,clocks,tanks,noise,far"}, {"seed", "0"}, {"backend", "auto"}, {"threads", "0"}},
      credence::bench::run);
}
