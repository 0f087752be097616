// Finding the fastest of several candidates on a GPU whose speed wanders.
#pragma once

#include <cstddef>
#include <functional>

namespace kbench {

// time(index) times one candidate once. Where all take no time, the first wins.
size_t race(size_t count, const std::function<double(size_t)>& time);

}  // namespace kbench
