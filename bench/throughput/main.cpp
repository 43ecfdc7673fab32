// Evaluations a second on each back end, and their share of a peak that is measured in the same run.
// docs/speed.md describes the cases and the flags.

#include <fmt/format.h>
#include <hwy/targets.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "bench/support/program.hpp"
#include "bench/throughput/examples.hpp"
#include "bench/throughput/peak.hpp"
#include "bench/throughput/race.hpp"
#include "host/base/file/whole_file.hpp"
#include "host/compute/select.hpp"
#include "kernels/common/require.hpp"
#include "kernels/cuda/gpu.hpp"

namespace credence::bench {

namespace {

using Json = nlohmann::ordered_json;

/// A gate fails below this part of the recorded share.
constexpr double kGateMargin = 0.85;

std::vector<Compute> chosen_backends(const Flags& flags) {
  const std::string& name = flags.text("backend");
  detail::require(name == "all" || name == "cpu" || name == "cuda", "--backend {}: use all, cpu or cuda",
                  name);
  const int threads = flags.count("threads");
  std::vector<Compute> backends;
  if (name != "cuda")
    backends.push_back(resolve({BackendKind::cpu, threads, name == "cpu" && flags.is_set("tf32")}));
  if (name == "cuda" || (name == "all" && detail::cuda_status().usable))
    backends.push_back(resolve({BackendKind::cuda, 1, flags.is_set("tf32")}));
  return backends;
}

/// `--cases` holds names, or their beginnings up to a slash.
bool is_chosen(const Flags& flags, const std::string& name) {
  const std::vector<std::string> chosen = flags.list("cases");
  return std::any_of(chosen.begin(), chosen.end(), [&](const std::string& one) {
    return one == "all" || one == name || (one.ends_with('/') && name.starts_with(one));
  });
}

std::vector<Case> chosen_cases(const Flags& flags, const Compute& compute) {
  std::vector<Case> cases = make_cases(compute);
  const bool is_gate = !flags.text("gate").empty();
  std::erase_if(cases,
                [&](const Case& one) { return !is_chosen(flags, one.name) || (is_gate && !one.is_gated); });
  detail::require(!cases.empty() || is_chosen(flags, "memory"), "--cases {} names no case",
                  flags.text("cases"));
  return cases;
}

Json ratios_of(const Json& cases) {
  Json ratios = Json::object();
  for (const Ratio& ratio : make_ratios()) {
    if (!cases.contains(ratio.numerator) || !cases.contains(ratio.denominator)) continue;
    const double value =
        cases[ratio.numerator]["seconds"].get<double>() / cases[ratio.denominator]["seconds"].get<double>();
    ratios[ratio.name] = {{"value", value}, {ratio.is_ceiling ? "at_most" : "at_least", ratio.target}};
  }
  return ratios;
}

Json measure(const Flags& flags, const Compute& compute) {
  const bool is_cpu = compute.backend == BackendKind::cpu;
  Json report = {
      {"backend", is_cpu ? "cpu" : "cuda"},
      {"device", is_cpu ? detail::cpu_instruction_sets().front() : detail::cuda_status().description}};
  // First, while the process is still small.
  if (is_cpu && flags.text("gate").empty() && is_chosen(flags, "memory"))
    report["peak_megabytes"] = peak_memory(compute) / 1e6;
  const auto peak = [&](int threads) { return is_cpu ? cpu_peak_flops(threads) : detail::cuda_peak_flops(); };
  const Race result = race(chosen_cases(flags, compute), peak, flags.count("rounds"));
  report["peaks"] = Json::array();
  for (const auto& [threads, flops] : result.peak_flops)
    report["peaks"].push_back({{"threads", threads}, {"flops", flops}});
  Json cases = Json::object();
  for (const auto& [timed, seconds, share] : result.timings) {
    cases[timed.name] = {{"threads", timed.threads},
                         {"seconds", seconds},
                         {"evaluations", timed.evaluations},
                         {"evaluations_per_second", timed.evaluations / seconds},
                         {"share", share},
                         {"target_share", timed.target_share}};
  }
  report["cases"] = cases;
  report["ratios"] = ratios_of(cases);
  return report;
}

void print_report(const Json& report) {
  fmt::print("{} ({})\n", report.value("backend", ""), report.value("device", ""));
  if (report.contains("peak_megabytes"))
    fmt::print("  peak memory, shape L with 4,096 particles: {:.1f} MB\n",
               report.value("peak_megabytes", 0.0));
  if (report["cases"].empty()) return;
  for (const Json& peak : report["peaks"])
    fmt::print("  peak on {} thread(s): {:.1f} GFLOP/s\n", peak.value("threads", 0),
               peak.value("flops", 0.0) / 1e9);
  fmt::print("  {:<30}{:>8}{:>12}{:>14}{:>8}{:>8}\n", "case", "threads", "ms", "M evals/s", "share",
             "target");
  for (const auto& [name, one] : report["cases"].items()) {
    const double target = one["target_share"];
    fmt::print("  {:<30}{:>8}{:>12.3f}{:>14.2f}{:>7.1f}%{:>8}\n", name, one.value("threads", 0),
               1e3 * one.value("seconds", 0.0), one.value("evaluations_per_second", 0.0) / 1e6,
               100 * one.value("share", 0.0), target > 0 ? fmt::format("{:.0f}%", 100 * target) : "");
  }
  for (const auto& [name, ratio] : report["ratios"].items()) {
    const bool is_ceiling = ratio.contains("at_most");
    fmt::print("  {:<30}{:>8.2f}  (target: at {} {})\n", name, ratio.value("value", 0.0),
               is_ceiling ? "most" : "least", ratio.value(is_ceiling ? "at_most" : "at_least", 0.0));
  }
}

/// A case with no record for this device is held to its target.
bool passes_gate(const Json& report, const Json& records) {
  const std::string device = report["device"];
  bool passes = true;
  for (const auto& [name, one] : report["cases"].items()) {
    const bool is_recorded = records.contains(device) && records[device].contains(name);
    if (!is_recorded) fmt::print(stderr, "{} has no record on {}\n", name, device);
    const double expected = is_recorded ? records[device][name] : one["target_share"];
    const double share = one["share"];
    if (share >= kGateMargin * expected) continue;
    fmt::print(stderr, "{} is too slow: {:.1f}% of the peak, against {:.1f}%\n", name, 100 * share,
               100 * expected);
    passes = false;
  }
  return passes;
}

/// For a profiler.
int repeat_cases(const Flags& flags) {
  for (const Case& one : chosen_cases(flags, chosen_backends(flags).back())) {
    const Work work = one.prepare();
    work(1);
    work(flags.count("repeat"));
  }
  return 0;
}

int run(const Flags& flags) {
  // DisableTargets does not reach the dispatch tables of Highway 1.0.3.
  if (flags.is_set("without-avx512"))
    hwy::SetSupportedTargetsForTest(hwy::SupportedTargets() & ~(HWY_AVX3 | HWY_AVX3_DL));
  if (!flags.text("examples").empty()) {
    write_examples(flags.text("examples"), chosen_backends(flags).back());
    return 0;
  }
  if (flags.count("repeat") > 0) return repeat_cases(flags);
  detail::require_range("--rounds", flags.count("rounds"), 1, 1'000'000);
  const std::string& gate = flags.text("gate");
  const Json records = gate.empty() ? Json() : Json::parse(detail::read_file(gate));
  Json reports = Json::array();
  bool passes = true;
  for (const Compute& compute : chosen_backends(flags)) {
    reports.push_back(measure(flags, compute));
    if (!flags.is_set("json")) print_report(reports.back());
    if (!gate.empty()) passes = passes_gate(reports.back(), records) && passes;
  }
  if (flags.is_set("json")) fmt::print("{}\n", Json{{"backends", reports}}.dump(2));
  return passes ? 0 : 1;
}

}  // namespace
}  // namespace credence::bench

int main(int argc, char** argv) {
  return credence::bench::run_program(argc, argv,
                                      {{"backend", "all"},
                                       {"threads", "1"},
                                       {"tf32", "false"},
                                       {"without-avx512", "false"},
                                       {"cases", "all"},
                                       {"rounds", "15"},
                                       {"json", "false"},
                                       {"gate", ""},
                                       {"repeat", "0"},
                                       {"examples", ""}},
                                      credence::bench::run);
}
