#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

// q_φ as a neural network: affine coupling layers (Dinh, Sohl-Dickstein and Bengio, 2017) turn ε into z, and
// the Gaussian fit then turns z into θ. A layer keeps half of the coordinates, and shifts and scales the
// others by a network of the kept ones.
namespace credence::detail {

struct Flow {
  /// Past this, the noise of Eq. (6) leaves the layers little to learn from.
  static constexpr int kLargestDim = 1024;

  int dim = 0;
  std::vector<float> phi;  ///< every layer's weights, in one flat vector

  /// z = ε, with random hidden units.
  static Flow identity(int dim, std::uint64_t seed);
  /// The length of φ.
  static std::size_t size(int dim);

  /// As FlowPass::forward, for any number of particles in bounded memory.
  void apply(std::span<double> points, std::span<double> log_q) const;
};

/// Runs a flow on a set of particles, and keeps what the score needs.
class FlowPass {
 public:
  FlowPass();
  ~FlowPass();

  /// Turns ε (particles × dim) into z, and each particle's log-density of ε into that of z, in place.
  void forward(const Flow& flow, std::span<double> points, std::span<double> log_q);

  /// Σ_i weight_i ∇_φ log q_φ(z_i), for the particles of the last `forward`, each z_i held fixed.
  void score(const Flow& flow, std::span<const double> weights, std::span<float> gradient) const;

 private:
  struct Trace;
  std::unique_ptr<Trace> trace_;
};

}  // namespace credence::detail
