// Just enough of an Objective-C runtime for ARC code from clang -fobjc-runtime=objfw.
// It has no __block variables, categories or Objective-C exceptions.
#include <unwind.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "controls.h"

namespace {

// The layouts that the compiler emits.
struct Selector {
  const char* name;
  const char* types;
};

struct MethodList {
  MethodList* next;
  int count;
  struct {
    Selector selector;
    void* implementation;
  } methods[1];
};

struct IvarList {
  int count;
};

struct Class {
  Class* isa;
  Class* superclass;  // its name, until the class is linked
  const char* name;
  long version;
  long flags;
  long instance_size;  // until then, minus the size of its own part
  IvarList* ivars;
  MethodList* methods;
  void* unused[6];
  int** ivar_offsets;
};

struct Module {
  long version;
  long size;
  const char* name;
  struct Symbols {
    long selector_count;
    Selector* selectors;
    short class_count;
    short category_count;
    Class* classes[1];
  }* symbols;
};

struct Object {
  Class* isa;
};

struct SuperCall {
  Object* self;
  Class* superclass;
};

struct Block {
  Class* isa;
  int flags;
  int reserved;
  void* invoke;
  const struct {
    size_t reserved;
    size_t size;
    void (*copy)(Block* target, const Block* source);
    void (*dispose)(Block* block);
  }* descriptor;
};

// Stands before each object.
struct alignas(16) Header {
  std::atomic<long> references;
  std::atomic<bool> is_weakly_held = false;
};

constexpr long is_metaclass = 2;
constexpr long is_linked = 1L << 24;
constexpr int has_captures_to_copy = 1 << 25;

Class heap_block;

thread_local std::vector<std::vector<Object*>> pools;

Header* header_of(Object* object) { return reinterpret_cast<Header*>(object) - 1; }
bool is_counted(const Object* object) {
  return object != nullptr && (object->isa->flags & is_metaclass) == 0;
}

std::map<std::string_view, Class*>& known_classes() {
  static std::map<std::string_view, Class*> classes;
  return classes;
}

// False while a superclass has yet to be loaded.
bool link(Class& type) {
  if ((type.flags & is_linked) != 0) return true;
  if (type.superclass != nullptr) {
    const auto found = known_classes().find(reinterpret_cast<const char*>(type.superclass));
    if (found == known_classes().end() || !link(*found->second)) return false;
    type.superclass = found->second;
  }
  type.isa->superclass = type.superclass != nullptr ? type.superclass->isa : &type;
  const long inherited = type.superclass != nullptr ? type.superclass->instance_size : 0;
  type.instance_size = inherited - type.instance_size;
  for (int ivar = 0; type.ivars != nullptr && ivar < type.ivars->count; ++ivar) {
    *type.ivar_offsets[ivar] += static_cast<int>(inherited);
  }
  type.flags |= is_linked;
  return true;
}

void* own_method(const Class& type, std::string_view name) {
  for (const MethodList* list = type.methods; list != nullptr; list = list->next) {
    for (const auto& method : std::span(&list->methods[0], static_cast<size_t>(list->count))) {
      if (name == method.selector.name) return method.implementation;
    }
  }
  return nullptr;
}

void* find_method(const Class& receiver, const Selector& selector) {
  for (const Class* type = &receiver; type != nullptr; type = type->superclass) {
    if (void* method = own_method(*type, selector.name)) return method;
  }
  std::fprintf(stderr, "the Metal double's %s has no %s\n", receiver.name, selector.name);
  std::abort();
}

// The compiler writes these two for a class whose members need making or destroying.
void call_if_present(Object* object, const Class& type, std::string_view name) {
  if (void* method = own_method(type, name))
    reinterpret_cast<void (*)(Object*, Selector*)>(method)(object, nullptr);
}

void construct(Object* object, const Class& type) {
  if (type.superclass != nullptr) construct(object, *type.superclass);
  call_if_present(object, type, ".cxx_construct");
}

Object* allocate(Class* type, size_t bytes) {
  auto* header = new (std::calloc(1, sizeof(Header) + bytes)) Header{1};
  metal_double::add("live objects");
  return new (header + 1) Object{type};
}

struct WeakReferences {
  std::mutex mutex;
  std::set<void**> places;
};

// Never destroyed, since a queue's thread may run during the exit.
WeakReferences& weak_references() {
  static auto* const all = new WeakReferences;
  return *all;
}

void clear_weak_references(const Object* object) {
  const std::scoped_lock lock(weak_references().mutex);
  for (void** place : weak_references().places) {
    if (*place == object) *place = nullptr;
  }
}

long message_to_nil() { return 0; }

}  // namespace

extern "C" {

_Unwind_Reason_Code __gxx_personality_v0(int, _Unwind_Action, _Unwind_Exception_Class,
                                         _Unwind_Exception*, _Unwind_Context*);

// Only C++ exceptions are ever thrown.
_Unwind_Reason_Code __gnu_objc_personality_v0(int version, _Unwind_Action action,
                                              _Unwind_Exception_Class kind,
                                              _Unwind_Exception* exception,
                                              _Unwind_Context* context) {
  return __gxx_personality_v0(version, action, kind, exception, context);
}

void __objc_exec_class(void* loaded) {
  const Module::Symbols& symbols = *static_cast<Module*>(loaded)->symbols;
  for (Class* type : std::span(&symbols.classes[0], static_cast<size_t>(symbols.class_count)))
    known_classes()[type->name] = type;
  for (const auto& [name, type] : known_classes()) link(*type);
}

void* objc_msg_lookup(void* receiver, void* selector) {
  if (receiver == nullptr) return reinterpret_cast<void*>(message_to_nil);
  return find_method(*static_cast<Object*>(receiver)->isa, *static_cast<Selector*>(selector));
}

void* objc_msg_lookup_stret(void* receiver, void* selector) {
  return objc_msg_lookup(receiver, selector);
}

void* objc_msg_lookup_super(void* call, void* selector) {
  return find_method(*static_cast<SuperCall*>(call)->superclass, *static_cast<Selector*>(selector));
}

void* metal_double_allocate(void* of_class) {
  auto* type = static_cast<Class*>(of_class);
  Object* object = allocate(type, static_cast<size_t>(type->instance_size));
  construct(object, *type);
  return object;
}

void* metal_double_class_named(const char* name) {
  const auto found = known_classes().find(name);
  return found != known_classes().end() ? found->second : nullptr;
}

void* objc_retain(void* pointer) {
  auto* object = static_cast<Object*>(pointer);
  if (is_counted(object)) header_of(object)->references.fetch_add(1, std::memory_order_relaxed);
  return object;
}

// Like classes, the blocks that the compiler lays out are not counted.
Class _NSConcreteStackBlock = {.flags = is_metaclass};
Class _NSConcreteGlobalBlock = {.flags = is_metaclass};

void* objc_retainBlock(void* pointer) {
  const auto* block = static_cast<Block*>(pointer);
  if (block == nullptr || block->isa != &_NSConcreteStackBlock) return objc_retain(pointer);
  const size_t bytes = block->descriptor->size;
  auto* copy = static_cast<Block*>(std::memcpy(allocate(&heap_block, bytes), block, bytes));
  copy->isa = &heap_block;
  if ((block->flags & has_captures_to_copy) != 0) block->descriptor->copy(copy, block);
  return copy;
}

void objc_release(void* pointer) {
  auto* object = static_cast<Object*>(pointer);
  if (!is_counted(object) || --header_of(object)->references > 0) return;
  if (header_of(object)->is_weakly_held) clear_weak_references(object);
  auto* block = object->isa == &heap_block ? static_cast<Block*>(pointer) : nullptr;
  if (block != nullptr && (block->flags & has_captures_to_copy) != 0)
    block->descriptor->dispose(block);
  for (const Class* type = object->isa; type != nullptr; type = type->superclass)
    call_if_present(object, *type, ".cxx_destruct");
  std::free(header_of(object));
  metal_double::add("live objects", -1);
}

void* objc_initWeak(void** place, void* object) {
  const std::scoped_lock lock(weak_references().mutex);
  weak_references().places.insert(place);
  if (object != nullptr) header_of(static_cast<Object*>(object))->is_weakly_held = true;
  return *place = object;
}

void objc_destroyWeak(void** place) {
  const std::scoped_lock lock(weak_references().mutex);
  weak_references().places.erase(place);
}

void* objc_loadWeakRetained(void** place) {
  const std::scoped_lock lock(weak_references().mutex);
  if (*place == nullptr) return nullptr;
  std::atomic<long>& references = header_of(static_cast<Object*>(*place))->references;
  for (long count = references; count > 0;) {
    if (references.compare_exchange_weak(count, count + 1)) return *place;
  }
  return nullptr;
}

// With no pool the object leaks, as it would on a Mac.
void* objc_autorelease(void* object) {
  if (object != nullptr && !pools.empty()) pools.back().push_back(static_cast<Object*>(object));
  return object;
}

void* objc_autoreleasePoolPush() {
  pools.emplace_back();
  return reinterpret_cast<void*>(pools.size());
}

void objc_autoreleasePoolPop(void* token) {
  for (; pools.size() >= reinterpret_cast<size_t>(token); pools.pop_back()) {
    while (!pools.back().empty()) {
      Object* object = pools.back().back();
      pools.back().pop_back();
      objc_release(object);
    }
  }
}

void objc_storeStrong(void** place, void* object) {
  objc_release(std::exchange(*place, objc_retain(object)));
}

void* objc_autoreleaseReturnValue(void* object) { return objc_autorelease(object); }
void* objc_retainAutoreleasedReturnValue(void* object) { return objc_retain(object); }
void* objc_retainAutorelease(void* object) { return objc_autorelease(objc_retain(object)); }
void* objc_retainAutoreleaseReturnValue(void* object) { return objc_retainAutorelease(object); }

}  // extern "C"
