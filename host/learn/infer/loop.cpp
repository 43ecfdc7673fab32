#include <credence/infer.hpp>

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "host/learn/infer/run.hpp"
#include "kernels/common/require.hpp"

namespace credence {

/// Turns `run_inference` inside out. It runs on a thread of its own that takes turns with the caller's, so
/// the two never work at once.
class detail::InferenceRun {
 public:
  InferenceRun(std::vector<Parameter> parameters, InferOptions options)
      : parameters_(std::move(parameters)), options_(std::move(options)), thread_([this] { work(); }) {
    await_turn(Turn::caller);
  }
  InferenceRun(const InferenceRun&) = delete;
  InferenceRun& operator=(const InferenceRun&) = delete;

  ~InferenceRun() {
    abandoned_ = true;
    give_turn(Turn::method);
    thread_.join();
  }

  [[nodiscard]] bool done() const { return result_.has_value(); }

  [[nodiscard]] const Query& query() const {
    rethrow_failure();
    require(!done(), "the inference is done: there is nothing more to evaluate");
    return query_;
  }

  void answer(std::span<const double> log_densities) {
    const double weight = query().weight;
    require(log_densities.size() == answers_.size(), "{} log-densities were told for {} particles",
            log_densities.size(), answers_.size());
    std::ranges::transform(log_densities, answers_.begin(), [&](double value) { return weight * value; });
    give_turn(Turn::method);
    await_turn(Turn::caller);
    rethrow_failure();
  }

  [[nodiscard]] Inference result() const {
    rethrow_failure();
    if (!result_) throw InputError("the inference is not done: ask and tell until it is");
    return *result_;
  }

 private:
  enum class Turn { caller, method };

  void work() {
    const auto evaluate = [this](const Query& query, std::span<double> answers) {
      query_ = query;
      answers_ = answers;
      give_turn(Turn::caller);
      await_turn(Turn::method);
      if (abandoned_) throw Error("the inference was abandoned");
    };
    try {
      result_ = run_inference(parameters_, options_, {evaluate});
    } catch (...) {
      failure_ = std::current_exception();
    }
    give_turn(Turn::caller);
  }

  void give_turn(Turn turn) {
    const std::lock_guard lock(mutex_);
    turn_ = turn;
    turned_.notify_one();
  }

  void await_turn(Turn turn) {
    std::unique_lock lock(mutex_);
    turned_.wait(lock, [&] { return turn_ == turn; });
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

  std::vector<Parameter> parameters_;
  InferOptions options_;
  Query query_;
  std::span<double> answers_;
  std::optional<Inference> result_;
  std::exception_ptr failure_;
  bool abandoned_ = false;
  Turn turn_ = Turn::method;
  std::mutex mutex_;
  std::condition_variable turned_;
  std::thread thread_;  // last, since it starts at once and uses all the rest
};

InferenceLoop::InferenceLoop(const std::vector<Parameter>& parameters, const InferOptions& options) {
  detail::check_inference(parameters, options);
  run_ = std::make_unique<detail::InferenceRun>(parameters, options);
}

InferenceLoop::InferenceLoop(InferenceLoop&& other) noexcept = default;
InferenceLoop& InferenceLoop::operator=(InferenceLoop&& other) noexcept = default;
InferenceLoop::~InferenceLoop() = default;

bool InferenceLoop::done() const { return run_->done(); }
Request InferenceLoop::ask() const { return run_->query().request; }
void InferenceLoop::tell(std::span<const double> log_densities) { run_->answer(log_densities); }
Inference InferenceLoop::result() const { return run_->result(); }

}  // namespace credence
