// An object that Python threads may share, although its long calls release the GIL.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "bindings.hpp"

namespace orthofit::bindings {

template <class T>
class Locked {
 public:
  template <class... Arguments>
  explicit Locked(Arguments&&... arguments) : object_(std::forward<Arguments>(arguments)...) {}

  // Returns f(object). The caller holds the GIL.
  template <class F>
  auto use(const F& f) {
    if (owner_ == std::this_thread::get_id()) {
      throw std::runtime_error(
          "this object is in use by the call that a signal handler interrupted");
    }
    std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) {
      const py::gil_scoped_release release;  // its holder may be waiting for the GIL
      lock.lock();
    }
    const Ownership ownership(owner_);
    return f(object_);
  }

 private:
  struct Ownership {
    explicit Ownership(std::atomic<std::thread::id>& id) : owner(id) {
      owner.store(std::this_thread::get_id(), std::memory_order_relaxed);
    }
    ~Ownership() { owner.store({}, std::memory_order_relaxed); }
    std::atomic<std::thread::id>& owner;
  };

  T object_;
  std::mutex mutex_;
  std::atomic<std::thread::id> owner_{};
};

}  // namespace orthofit::bindings
