#include "core/fork.h"

#include <pthread.h>

#include <vector>

namespace tinsmith {
namespace {

struct ForkState {
  std::mutex list_mutex;
  std::vector<std::mutex*> mutexes;
  int depth = 0;
};

ForkState& state();

void lock_all() {
  state().list_mutex.lock();
  for (std::mutex* mutex : state().mutexes) mutex->lock();
}

void unlock_all() {
  for (std::mutex* mutex : state().mutexes) mutex->unlock();
  state().list_mutex.unlock();
}

void enter_child() {
  ++state().depth;
  unlock_all();
}

ForkState& state() {
  static ForkState* const instance = [] {
    pthread_atfork(lock_all, unlock_all, enter_child);
    return new ForkState;
  }();
  return *instance;
}

}  // namespace

int fork_depth() { return state().depth; }

ForkSafeMutex::ForkSafeMutex() {
  const std::scoped_lock lock(state().list_mutex);
  state().mutexes.push_back(this);
}

}  // namespace tinsmith
