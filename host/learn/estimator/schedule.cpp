#include <algorithm>
#include <charconv>

#include "host/base/options/names.hpp"

namespace credence {

double Schedule::operator()(const SchedulePoint& point) const {
  double value = 1;
  if (kind == Kind::power) {
    detail::require(parameter >= 0 && parameter <= 2, "the schedule's exponent is {}; it must be from 0 to 2",
                    parameter);
    value = std::pow(static_cast<double>(std::max<std::size_t>(point.rows, 1)), 1 - parameter);
  } else if (kind == Kind::anneal) {
    detail::require_positive("the schedule's starting factor", parameter);
    const double progress = 2.0 * point.step / std::max<std::size_t>(point.steps, 1);
    value = std::pow(parameter, std::max(0.0, 1 - progress));
  } else if (kind == Kind::custom) {
    detail::require(static_cast<bool>(factor), "a custom schedule is not saved with a model: give one again");
    value = factor(point);
  }
  detail::require_positive("the schedule's factor", value);
  return value;
}

Schedule detail::parse_schedule(std::string_view text) {
  const std::string_view name = text.substr(0, text.find(':'));
  if (text == "bayes") return Schedule::bayes();
  require(name == "power" || name == "anneal",
          "the schedule is '{}'; it must be bayes, power[:EXPONENT] or anneal[:START]", text);
  Schedule schedule = name == "power" ? Schedule::power(0.5) : Schedule::anneal(0.01);
  if (name != text) {
    const char* end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data() + name.size() + 1, end, schedule.parameter);
    require(parsed.ec == std::errc{} && parsed.ptr == end, "the schedule '{}' needs a number after its colon",
            text);
  }
  (void)schedule({});
  return schedule;
}

}  // namespace credence
