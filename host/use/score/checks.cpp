#include <credence/io.hpp>

#include "host/model/dynamics.hpp"

namespace credence::io {

CheckOptions checks_for(const Model& model, Use use) {
  const detail::Signature& signature = detail::dynamics_of(model).signature();
  return {.angles = signature.angles,
          .degrees = signature.degrees,
          .quaternion = signature.quaternion,
          .history = signature.warm_up - 1,
          .usual_step = signature.usual_dt,
          .experiment = use == Use::more_training,
          .use = use};
}

}  // namespace credence::io
