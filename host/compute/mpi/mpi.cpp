#include <credence/error.hpp>
#include <credence/mpi.hpp>

#include <fmt/format.h>
#include <mpi.h>

#include <algorithm>
#include <cstdio>

#include "host/compute/launcher.hpp"

namespace credence::mpi {
namespace {

/// A communicator of its own keeps these messages apart from the caller's. MPI's default is to end the job
/// when a call fails, so no status needs checking.
class World final : public Cluster {
 public:
  World() {
    MPI_Comm_dup(MPI_COMM_WORLD, &communicator_);
    MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(communicator_, &rank_);
    MPI_Comm_size(communicator_, &size_);
  }
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World() override { MPI_Comm_free(&communicator_); }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  // MPI_Allreduce may add in a different order on each rank. One rank's sum, sent to all, cannot differ.
  void sum(std::span<double> values) override {
    constexpr std::size_t kMostValues = 1 << 27;  // MPI counts are ints
    for (std::size_t first = 0; first < values.size(); first += kMostValues) {
      double* part = &values[first];
      const auto count = static_cast<int>(std::min(kMostValues, values.size() - first));
      MPI_Reduce(rank_ == 0 ? MPI_IN_PLACE : part, rank_ == 0 ? part : nullptr, count, MPI_DOUBLE, MPI_SUM, 0,
                 communicator_);
      MPI_Bcast(part, count, MPI_DOUBLE, 0, communicator_);
    }
  }

 private:
  MPI_Comm communicator_ = MPI_COMM_NULL;
  int rank_ = 0, size_ = 1;
};

int run_or_abort(const std::function<int(Cluster&)>& body) {
  World world;
  try {
    return body(world);
  } catch (const std::exception& error) {
    const int status = dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
    fmt::print(stderr, "error on rank {}: {}\n", world.rank(), error.what());
    std::fflush(nullptr);
    MPI_Abort(MPI_COMM_WORLD, status);
    return status;
  }
}

}  // namespace

bool launched() { return detail::how_launched() == detail::Launch::rank; }

int run(const std::function<int(Cluster&)>& body) {
  int started = 0, thread_level = 0;
  MPI_Initialized(&started);
  if (started == 0) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &thread_level);
  const int status = run_or_abort(body);
  if (started == 0) MPI_Finalize();
  return status;
}

}  // namespace credence::mpi
