// Samples that the lint must refuse. Each runs from a line "// [rule] what is wrong" to the next,
// and is linted alone. It must give that rule and no other, on the line that ends in "// <-". An
// "entry:" in its first line names an instance, and a line STDLIB stands for <metal_stdlib>.

// [address-space] a pointer parameter without a space
float first(const float* values) { return values[0]; }  // <-

// [address-space] a reference to a template's type
template <typename T> void clear(T& value) { value = 0; }  // <-

// [address-space] a reference to auto
void f(device float* p) { auto& first = p[0]; }  // <-

// [address-space] a member
struct Cursor { int* place; };  // <-

// [address-space] a return type
struct Box { int held; int& get() { return held; } };  // <-

// [address-space] the type of a cast
uint f(float x) { return *reinterpret_cast<uint*>(&x); }  // <-

// [address-space] an alias
using Row = float*;  // <-

// [address-space] device memory passed as thread memory
void clear(thread float* p);
void f(device float* p) { clear(p); }  // <-

// [address-space] thread memory passed as device memory
void clear(device float* p);
void f() { float x; clear(&x); }  // <-

// [address-space] threadgroup memory assigned to a device pointer
void f(threadgroup float* p) { device float* q = p; }  // <-

// [address-space] a cast from one space to another
void f(threadgroup float* p) { device uint* q = reinterpret_cast<device uint*>(p); }  // <-

// [address-space] a cast into thread memory
void f(device float* p) { thread uint* q = (thread uint*)p; }  // <-

// [address-space] a thread reference to a struct in constant memory
struct Args { int count; };
int count(thread const Args& args);
int f(constant Args& args) { return count(args); }  // <-

// [address-space] a space deduced into a thread reference
template <typename T> void clear(thread T& value) { value = 0; }  // <-
void f(device float* p) { clear(p[0]); }

// [address-space] a plain method called on device memory
struct Box { int held; int get() const { return held; } };
int f(device Box* box) { return box->get(); }  // <-

// [address-space] a plain operator applied to threadgroup memory
struct Sum { int total; void operator+=(int x) { total += x; } };
void f(threadgroup Sum* sum) { sum[0] += 1; }  // <-

// [address-space] a write to constant memory
void f(constant int& count) { count = 0; }  // <-

// [address-space] a threadgroup variable outside a kernel
float f() { threadgroup float scratch[32]; return scratch[0]; }  // <-

// [address-space] thread memory as a kernel's argument
kernel void f(thread float* p [[buffer(0)]]) {}  // <-

// [address-space] a matrix loaded from thread memory
STDLIB
void f() { float own[64]; simdgroup_float8x8 m; simdgroup_load(m, own); }  // <-

// [program-scope] constexpr is not constant
constexpr int width = 32;  // <-

// [program-scope] inside a namespace
namespace sizes { const int width = 32; }  // <-

// [program-scope] a static member
struct Tile { static constexpr int rows = 8; };  // <-

// [program-scope] a variable template
template <typename T> constexpr int width = sizeof(T);  // <-

// [program-scope] a pointer to constant memory that is not in it
constant int table[] = {1, 2};
constant int* start = table;  // <-

// [program-scope] no initializer
constant int width;  // <-

// [wide-type] double
float f(float x) { double wide = x; return wide; }  // <-

// [wide-type] double from a macro
#define REAL double
REAL f();  // <-

// [wide-type] long long
unsigned long long f();  // <-

// [wide-type] a long long literal
ulong f() { return 1ull << 40; }  // <-

// [wide-type] a long double literal
float f() { return 1.0L; }  // <-

// [c++-feature] a lambda
float f(float x) { return [=] { return x; }(); }  // <-

// [c++-feature] an array of a size that is not constant
float f(int n) { float row[n]; return row[0] = 1; }  // <-

// [program-scope] a static local variable
int f() { static int calls = 0; return ++calls; }  // <-

// [c++-feature] a derived class
struct Base {};
struct Derived : Base {};  // <-

// [c++-feature] a class derived from a template's parameter
template <typename Op> struct Twice : Op {};  // <-

// [c++-feature] a virtual function
struct Op { virtual float apply(); };  // <-

// [c++-feature] goto
void f() { again: goto again; }  // <-

// [c++-feature] new
void f() { new int; }  // <-

// [c++-feature] an exception
void f() { throw 1; }  // <-

// [bfloat-conversion] from float, in an assignment
void f(device bfloat* out, float x) { out[0] = x; }  // <-

// [bfloat-conversion] from float, in a compound assignment
void f(device bfloat* out, float x) { out[0] += x; }  // <-

// [bfloat-conversion] from a literal
void f() { bfloat zero = 0.0; }  // <-

// [bfloat-conversion] from a math function's result
STDLIB
bfloat f(bfloat x) { return exp(x); }  // <-

// [bfloat-conversion] in one instance only, entry: halve<bfloat>
template <typename T> kernel void halve(device T* p [[buffer(0)]]) { *p = *p * 0.5f; }  // <-

// [bfloat-conversion] from half
void f(half x) { bfloat y = x; }  // <-

// [bfloat-conversion] to half
void f(bfloat x) { half y = x; }  // <-

// [bfloat-conversion] mixed with half
float f(bfloat x, half y) { return x + y; }  // <-

// [vector-conversion] to another element type
void f(int4 whole) { float4 real = whole; }  // <-

// [vector-conversion] to another width
void f(uint3 three, thread uint2& two) { two = three; }  // <-

// [vector-conversion] to a scalar
uint f(uint2 position) { return position; }  // <-

// [vector-conversion] in an argument
void take(float2);
void f(half2 x) { take(x); }  // <-

// [vector-conversion] between operands
void f(half4 x, float4 y) { x + y; }  // <-

// [simd-type] a 64-bit shuffle
STDLIB
ulong f(ulong x) { return simd_shuffle_xor(x, 1); }  // <-

// [simd-type] a bfloat sum
STDLIB
void f(bfloat x) { simd_sum(x); }  // <-

// [simd-type] a bool
STDLIB
bool f(bool x) { return simd_broadcast(x, 0); }  // <-

// [simd-type] a struct
STDLIB
struct Pair { short a, b; };
Pair f(Pair x) { return simd_shuffle_down(x, 1); }  // <-

// [simd-type] a bitwise reduction of floats
STDLIB
float f(float x) { return simd_or(x); }  // <-

// [simd-type] a matrix of integers
STDLIB
void f() { simdgroup_matrix<int, 8, 8> m; }  // <-

// [simd-type] in one instance only, entry: total<int64_t>
STDLIB
template <typename T> kernel void total(device T* p [[buffer(0)]]) { *p = simd_sum(*p); }  // <-

// [attribute] a signed position
kernel void f(int i [[thread_position_in_grid]]) {}  // <-

// [attribute] a position of four
kernel void f(uint4 i [[thread_position_in_grid]]) {}  // <-

// [attribute] a vector for an index
kernel void f(uint2 lane [[thread_index_in_simdgroup]]) {}  // <-

// [attribute] in one instance only, entry: f<ulong>
template <typename I> kernel void f(I i [[thread_position_in_grid]]) {}  // <-

// [attribute] positions of two widths
kernel void f(uint2 group [[threadgroup_position_in_grid]],
              uint member [[thread_position_in_threadgroup]]) {}  // <-

// [attribute] a position and its size of two types
kernel void f(uint i [[thread_position_in_grid]], ushort n [[threads_per_grid]]) {}  // <-

// [attribute] SIMD-group inputs of two types
kernel void f(uint a [[thread_index_in_simdgroup]], ushort b [[threads_per_simdgroup]]) {}  // <-

// [attribute] an index narrower than the position
kernel void f(ushort a [[thread_index_in_threadgroup]],
              uint b [[thread_position_in_threadgroup]]) {}  // <-

// [attribute] one input twice
kernel void f(uint a [[threads_per_grid]], uint b [[threads_per_grid]]) {}  // <-

// [attribute] a misspelt name
kernel void f(uint i [[thread_position_in_gird]]) {}  // <-

// [attribute] a buffer by value
kernel void f(float scale [[buffer(0)]]) {}  // <-

// [attribute] a buffer in threadgroup memory
kernel void f(threadgroup float* p [[buffer(0)]]) {}  // <-

// [attribute] a kernel with a result
[[kernel]] int f() { return 0; }  // <-

// [buffer-index] one index twice
kernel void f(device float* a [[buffer(1)]], constant int& b [[buffer(1)]]) {}  // <-

// [buffer-index] in one instance only, entry: f<0>
template <int N> kernel void f(device int* a [[buffer(0)]], device int* b [[buffer(N)]]) {}  // <-

// [buffer-index] past the last slot
kernel void f(device float* a [[buffer(31)]]) {}  // <-

// [reserved-word] a variable named half
float f(float x) { float half = x / 2; return half; }  // <-

// [reserved-word] a parameter named thread
uint f(uint thread);  // <-

// [reserved-word] a member named kernel
struct Window { int kernel; };  // <-

// [reserved-word] an array named vertex
void f() { float vertex[3]; }  // <-

// [reserved-word] a function named fragment
float fragment(int i);  // <-

// [reserved-word] an enumerator named device
enum Place { host, device };  // <-

// [reserved-word] a function named main
int main() { return 0; }  // <-

// [compile] a function that only C has
STDLIB
float f(float x) { return erf(x); }  // <-

// [compile] a header of C++
STDLIB
#include <cmath>  // <-

// [compile] a call that two overloads fit
STDLIB
uint f(uint a, int b) { return min(a, b); }  // <-

// [compile] narrowing in braces
STDLIB
struct Place { int index; };
Place f(long index) { return {index}; }  // <-

// [compile] as_type of a struct
STDLIB
struct Bits { uint word; };
float f(Bits bits) { return as_type<float>(bits); }  // <-
