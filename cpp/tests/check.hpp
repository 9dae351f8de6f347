// A test is TEST(name) { ... CHECK(condition); ... }. It works without exceptions.
#pragma once

#include <cstdint>

namespace check {

bool add(const char* name, void (*test)());
void record(bool passed, const char* condition, const char* file, int line);
// How many times the program has called operator new. Eigen calls malloc, which is not counted.
std::int64_t allocations();

#if defined(__cpp_exceptions)
template <class Error, class F>
bool throws(const F& f) {
  try {
    f();
  } catch (const Error&) {
    return true;
  }
  return false;
}
#endif

}  // namespace check

#define TEST(name)                                          \
  static void name();                                       \
  static const bool name##_added = check::add(#name, name); \
  static void name()

#define CHECK(...) check::record(bool(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
