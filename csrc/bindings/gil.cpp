// Letting go of the GIL, hearing Ctrl-C meanwhile, and outliving the interpreter on a daemon
// thread.
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "bindings/bindings.h"

#ifdef TINSMITH_WRAPS_PERSONALITY
#include <unwind.h>
#endif

namespace tinsmith::bindings {
namespace {

constexpr std::chrono::seconds longest_wait_at_exit(10);

std::atomic<int> threads_without_gil = 0;

unsigned long main_thread = 0;
// While `release_gil` has it. Only that thread uses this.
void* main_thread_state = nullptr;

bool is_main_thread() { return PyThread_get_thread_ident() == main_thread; }

// NVRTC and BLAS free their state as the process exits, and a thread still in them would crash.
void wait_for_native_work() {
  const auto deadline = std::chrono::steady_clock::now() + longest_wait_at_exit;
  while (threads_without_gil > 0 && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

void* release_gil() {
  if (PyGILState_Check() == 0) return nullptr;
  ++threads_without_gil;
  void* state = PyEval_SaveThread();
  if (is_main_thread()) main_thread_state = state;
  return state;
}

// `noexcept` gives its frame a personality routine, which is the one below.
void reacquire_gil(void* state) noexcept {
  --threads_without_gil;
  if (is_main_thread()) main_thread_state = nullptr;
  PyEval_RestoreThread(static_cast<PyThreadState*>(state));
}

bool can_interrupt() { return is_main_thread() && main_thread_state != nullptr; }

void raise_if_interrupted() {
  reacquire_gil(main_thread_state);
  std::exception_ptr raised;
  if (PyErr_CheckSignals() != 0) raised = std::make_exception_ptr(nb::python_error());
  release_gil();
  if (raised) std::rethrow_exception(raised);
}

void find_main_thread() {
  main_thread = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  pthread_atfork(nullptr, nullptr, [] {
    main_thread = PyThread_get_thread_ident();
    main_thread_state = nullptr;
  });
}

void prepare_for_exit() {
  pthread_atfork(nullptr, nullptr, [] { threads_without_gil = 0; });
  Py_AtExit(wait_for_native_work);
}

}  // namespace tinsmith::bindings

#ifdef TINSMITH_WRAPS_PERSONALITY
// Before 3.14, Python ends a daemon thread that wants the GIL at exit with pthread_exit, for which
// glibc unwinds the stack. Our destructors would then run without the GIL. Any call into Python can
// end so, even an allocation, by way of a finalizer; so catching abi::__forced_unwind round some
// calls would not do. The linker therefore sends the unwinding of all this module's frames here,
// where the thread sleeps for ever, as it does in later Pythons.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" _Unwind_Reason_Code __real___gxx_personality_v0(int, _Unwind_Action, uint64_t,
                                                           _Unwind_Exception*, _Unwind_Context*);

extern "C" _Unwind_Reason_Code __wrap___gxx_personality_v0(int version, _Unwind_Action actions,
                                                           uint64_t exception_class,
                                                           _Unwind_Exception* exception,
                                                           _Unwind_Context* frame) {
  while ((actions & _UA_FORCE_UNWIND) != 0 && Py_IsInitialized() == 0) pause();
  return __real___gxx_personality_v0(version, actions, exception_class, exception, frame);
}
// NOLINTEND(bugprone-reserved-identifier)
#endif
