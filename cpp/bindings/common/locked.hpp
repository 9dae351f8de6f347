// An object that Python threads may share, although its long calls release the GIL.
#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <thread>
#include <type_traits>

#include "gil.hpp"

namespace orthofit::bindings {

// The forks between this process and the one that imported the module.
inline int fork_count = 0;

// A thread that waits for an object looks for Ctrl-C this often, so that nobody notices a delay.
constexpr std::chrono::milliseconds kSignalInterval(50);

template <class T>
class Locked {
 public:
  template <class... Arguments>
  explicit Locked(Arguments&&... arguments) : object_(std::forward<Arguments>(arguments)...) {}

  // Returns f(object). The caller holds the GIL.
  template <class F>
  auto use(const F& f) {
    std::unique_lock lock = try_lock();
    if (!lock) {
      const WithoutGil released;  // its holder may be waiting for the GIL
      while (!lock.try_lock_for(kSignalInterval)) poll_signals();
    }
    const Use mark(user_);
    return f(object_);
  }

  // The same without waiting: it returns nothing if another thread has the object.
  template <class F>
  auto use_if_free(const F& f) -> std::optional<std::invoke_result_t<F, T&>> {
    const std::unique_lock lock = try_lock();
    if (!lock) return std::nullopt;
    const Use mark(user_);
    return f(object_);
  }

 private:
  // Records which thread has the object, for as long as it lives.
  struct Use {
    explicit Use(std::thread::id& id) : user(id) { user = std::this_thread::get_id(); }
    ~Use() { user = {}; }
    std::thread::id& user;
  };

  std::unique_lock<std::timed_mutex> try_lock() {
    if (user_ == std::this_thread::get_id()) {
      throw std::runtime_error(
          "this object is in use by the call that a signal handler interrupted");
    }
    if (forks_ != fork_count) recover_from_fork();
    return {mutex_, std::try_to_lock};
  }

  // The parent's other threads are gone. One may have had the mutex and not yet begun its call.
  void recover_from_fork() {
    if (user_ != std::thread::id()) {
      throw std::runtime_error(
          "another thread was using this object when the process forked, so the child's copy is "
          "incomplete; fork between calls, or send the object to the child by pickle");
    }
    new (&mutex_) std::timed_mutex;
    forks_ = fork_count;
  }

  T object_;
  std::timed_mutex mutex_;
  std::thread::id user_;  // this and forks_ are guarded by the GIL
  int forks_ = fork_count;
};

}  // namespace orthofit::bindings
