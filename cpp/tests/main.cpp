#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>
#include <vector>

#include "check.hpp"

namespace {

auto& tests() {
  static std::vector<std::pair<const char*, void (*)()>> all;
  return all;
}

std::atomic<int> failed_checks{0};
std::atomic<std::int64_t> allocation_count{0};

}  // namespace

void* operator new(std::size_t size, std::align_val_t alignment) {
  ++allocation_count;
  void* memory = nullptr;
  if (posix_memalign(&memory, std::size_t(alignment), size ? size : 1) != 0) std::abort();
  return memory;
}
void* operator new(std::size_t size) { return operator new(size, std::align_val_t(16)); }
void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return operator new(size); }
__attribute__((noinline)) void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { operator delete(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { operator delete(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept {
  operator delete(memory);
}

bool check::add(const char* name, void (*test)()) {
  tests().emplace_back(name, test);
  return true;
}

void check::record(bool passed, const char* condition, const char* file, int line) {
  if (passed) return;
  ++failed_checks;
  std::printf("  FAILED %s:%d: %s\n", file, line, condition);
}

std::int64_t check::allocations() { return allocation_count; }

// With an argument, runs the tests whose names contain it.
int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  int passed = 0, failed = 0;
  for (const auto& [name, test] : tests()) {
    if (argc > 1 && !std::strstr(name, argv[1])) continue;
    std::printf("%s\n", name);
    failed_checks = 0;
    std::srand(1);  // Eigen's Random, so that a test alone sees the same data
    test();
    if (failed_checks > 0) {
      ++failed;
    } else {
      ++passed;
    }
  }
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed > 0 || passed == 0;
}
