"""Small kernels for the simulator. Each case is faulty when `bug` is 1, and right when it is 0."""

import functools
import textwrap
from dataclasses import dataclass

import numpy as np

import tinsmith as ts

GROUPS, THREADS = 2, 64
GRID = ts.Grid(groups=(GROUPS,), threads=(THREADS,))
i = np.arange(GROUPS * THREADS)
t, lane, group = i % THREADS, i % 32, i // THREADS

HEADER = """#include <metal_stdlib>
using namespace metal;
#define BARRIER(flag) threadgroup_barrier(mem_flags::flag)
struct Triple { float a, b, c; };
struct Padded { float value; char tag; };
struct Sizes { uint count; float steps[3]; };
struct Narrow { float operator()(uchar v) const { return v; } };
struct OpenEnded { float values[1]; };
constant float table[4] = {1, 2, 3, 4};

__attribute__((noinline)) Triple doubled(Triple v) { return {2 * v.a, 2 * v.b, 2 * v.c}; }
float peek(device const float* from, uint at) {
  return from[at];  // in peek
}
float pick(thread const float* from, uint at) {
  return from[at];  // in pick
}
float positive(float v) { if (v > 0) return v; }  // in positive
float descend(uint depth) {  // in descend
  volatile float kept[64]; kept[0] = 1; return depth == 0 ? 0 : descend(depth - 1) + kept[0]; }
float pair_sum(float v) { return v + simd_shuffle_xor(v, 1); }
float one() { return 1; }
void wait_for_all() {
  BARRIER(mem_threadgroup);  // in wait_for_all
}

kernel void probe(device float* out, device const float* x, constant Sizes& sizes,
                  constant float* weights, constant uint& which, constant uint& bug,
                  threadgroup float* bound, uint i [[thread_position_in_grid]],
                  uint t [[thread_index_in_threadgroup]],
                  uint lane [[thread_index_in_simdgroup]]) {
  threadgroup float shared[64];
"""


@dataclass
class Case:
    """In `message`, {name} stands for the file and line that the comment "// name" is on."""

    body: str
    message: str
    right: object


def thread(member, threadgroup=0):
    return f"in thread ({member}, 0, 0) of threadgroup ({threadgroup}, 0, 0)"


LAST = thread(63, 1)

BOUNDS = {
    "write past a view": Case(
        "out[i + bug] = x[i];  // here",
        f"a write out of bounds at {{here}}, {LAST}: element 128 of 'out', which has 128",
        i,
    ),
    "read before the start": Case(
        "out[i] = x[int(i) - int(bug)];  // here",
        f"a read out of bounds at {{here}}, {thread(0)}: element -1 of 'x', which has 128",
        i,
    ),
    "unsigned index wraps": Case(
        "out[i - bug] = 1;  // here",
        f"a write out of bounds at {{here}}, {thread(0)}: element 4294967295 of 'out'",
        1,
    ),
    "far out": Case(
        "out[i] = x[(ulong(bug) << 44) + i];  // here",
        f"a read out of bounds at {{here}}, {thread(0)}: element {2**44} of 'x'",
        i,
    ),
    "in a helper": Case(
        "out[i] = peek(x, i + bug);",
        f"a read out of bounds at {{in peek}}, {LAST}: element 128 of 'x'",
        i,
    ),
    "after a helper": Case(
        "out[i + bug] = peek(x, i);  // here",
        f"a write out of bounds at {{here}}, {LAST}: element 128 of 'out'",
        i,
    ),
    "struct that straddles the end": Case(
        """if (i == 0) ((device Triple*)out)[41 + bug] = doubled(*(device const Triple*)x);  // here
        """,
        f"a write out of bounds at {{here}}, {thread(0)}: element 128 of 'out'",
        2 * (i == 124) + 4 * (i == 125),
    ),
    "struct passed to a function": Case(
        "out[i] = doubled(((device const Triple*)x)[1 + 42 * bug]).a;  // here",
        f"a read out of bounds at {{here}}, {thread(0)}: element 129 of 'x'",
        6,
    ),
    "vector through a shuffle": Case(
        """device const float2* pairs = (device const float2*)x;
        if (i < 64) ((device float2*)out)[i] = simd_shuffle_xor(pairs[i + bug], 1);  // here""",
        f"a read out of bounds at {{here}}, {thread(63)}: element 128 of 'x'",
        i ^ 2,
    ),
    "constant array": Case(
        "out[i] = weights[t % 4 + bug];  // here",
        f"a read out of bounds at {{here}}, {thread(3)}: element 4 of 'weights', which has 4",
        i % 4,
    ),
    "struct passed by value": Case(
        "out[i] = sizes.steps[2 + bug];  // here",
        f"a read out of bounds at {{here}}, {thread(0)}: element 1 of 'sizes', which has 1",
        7,
    ),
    "open-ended struct": Case(
        "out[i] = ((device const OpenEnded*)x)->values[i + bug];  // here",
        f"a read out of bounds at {{here}}, {LAST}: element 128 of 'x'",
        i,
    ),
    "null": Case(
        """device float* target = (device float*)(ulong(out) * (1 - bug));
        target[i] = 1;  // here""",
        f"a write out of bounds at {{here}}, {thread(0)}: the pointer is null",
        1,
    ),
    "threadgroup variable": Case(
        """shared[t + bug] = x[i];  // here
        BARRIER(mem_threadgroup);
        out[i] = shared[t];""",
        f"a write out of bounds at {{here}}, {thread(63)}: element 64 of 'shared', which has 64",
        i,
    ),
    "bound threadgroup memory": Case(
        """bound[t] = x[i];
        BARRIER(mem_threadgroup);
        out[i] = bound[63 - t + bug];  // here""",
        f"a read out of bounds at {{here}}, {thread(0)}: element 64 of 'bound', which has 64",
        i ^ 63,
    ),
    "read-only argument": Case(
        "(bug ? (device float*)x : out)[i] = 1;  // here",
        f"a write to a read-only argument at {{here}}, {thread(0)}: element 0 of 'x'",
        1,
    ),
    "misaligned vector": Case(
        "if (i < 8) *(device uint4*)(out + 4 * i + bug) = uint4(0x3f800000);  // here",
        f"a misaligned access at {{here}}, {thread(0)}: element 1 of 'out' is not aligned to 16",
        i < 32,
    ),
    "misaligned load": Case(
        """const float4 four = *(device const float4*)(x + 4 - 2 * bug);  // here
        out[i] = four.w;""",
        f"a misaligned access at {{here}}, {thread(0)}: element 2 of 'x' is not aligned to 16",
        7,
    ),
    "packed vector": Case(
        "out[i] = float4(*(device const packed_float4*)(x + 1 + 127 * bug)).w;  // here",
        f"a read out of bounds at {{here}}, {thread(0)}: element 1",
        4,
    ),
}

OWN_MEMORY = {
    "own array": Case(
        """float own[4] = {0, 1, 2, 3};
        own[t % 4 + bug] = t % 4 + 1;  // here
        out[i] = own[i % 4];""",
        f"an index out of bounds at {{here}}, {thread(3)}: element 4 of a 'float",
        i % 4 + 1,
    ),
    "metal::array": Case(
        """array<float, 4> own = {0, 1, 2, 3};
        own[t % 4 + bug] = t % 4 + 1;  // here
        out[i] = own[i % 4];""",
        f"an index out of bounds at {{here}}, {thread(3)}: element 4 of an array, which has 4",
        i % 4 + 1,
    ),
    "vector": Case(
        "out[i] = float3(1, 2, 3)[t % 3 + bug];  // here",
        f"an index out of bounds at {{here}}, {thread(2)}: element 3 of a vector, which has 3",
        t % 3 + 1,
    ),
    "matrix": Case(
        "out[i] = float2x2(1, 2, 3, 4)[t % 2 + bug].y;  // here",
        f"an index out of bounds at {{here}}, {thread(1)}: element 2 of a matrix, which has 2",
        2 * (i % 2) + 2,
    ),
    "own array through a pointer": Case(
        """float own[4] = {0, 1, 2, 3};
        out[i] = pick(own, t % 4 + bug);""",
        "an access past a thread's own variable",
        i % 4,
    ),
    "constant table": Case(
        "out[i] = table[int(t % 4) - int(bug)];  // here",
        f"an index out of bounds at {{here}}, {thread(0)}: element -1 of a '",
        i % 4 + 1,
    ),
    "division by zero": Case(
        "out[i] = 128 / (t + 1 - bug);  // here",
        f"an integer division by zero at {{here}}, {thread(0)}",
        128 // (t + 1),
    ),
    "endless recursion": Case("out[i] = descend(3 + 1000000 * bug);", "a stack overflow", 3),
    "no return value": Case(
        "out[i] = positive(x[i] + 1 - bug);",
        f"a function that ends without returning a value at {{in positive}}, {thread(0)}",
        i + 1,
    ),
}

RACES = {
    "missing barrier": Case(
        """shared[t] = x[i];  // here
        if (!bug) BARRIER(mem_threadgroup);
        out[i] = shared[63 - t];  // there""",
        f"a data race at {{here}}, {thread(32)}: a write of element 32 of 'shared' is not ordered "
        f"with a read at {{there}}, {thread(31)}",
        i ^ 63,
    ),
    "write after read": Case(
        """shared[t] = x[i];
        BARRIER(mem_threadgroup);
        const float first = shared[0];  // there
        if (!bug) BARRIER(mem_threadgroup);
        if (t == 63) shared[0] = 5;  // here
        out[i] = first;""",
        f"a data race at {{here}}, {thread(63)}: a write of element 0 of 'shared' is not ordered "
        f"with a read at {{there}}, {thread(0)}",
        64 * group,
    ),
    "between threadgroups": Case(
        "out[bug ? t : i] = x[i];  // here",
        f"a data race at {{here}}, {LAST}: a write of element 63 of 'out' is not ordered with a "
        f"write at {{here}}, {thread(63)}",
        i,
    ),
    "update without atomics": Case(
        "out[bug ? 7 : i] += 1;  // here",
        f"a data race at {{here}}, {thread(1)}: a read of element 7 of 'out' is not ordered with a "
        f"write at {{here}}, {thread(0)}",
        1,
    ),
    "barrier for the wrong memory": Case(
        """out[i] = x[i];  // there
        if (bug) BARRIER(mem_threadgroup); else BARRIER(mem_device);
        const float mirrored = out[i ^ 63];  // here
        BARRIER(mem_device);
        out[i] = mirrored;""",
        f"a data race at {{here}}, {thread(0)}: a read of element 63 of 'out' is not ordered with "
        f"a write at {{there}}, {thread(63)}",
        i ^ 63,
    ),
    "neighbouring bytes": Case(
        """if (i < 4) ((device uchar*)out)[i == 3 ? 3 - bug : i] = 0x3f800000 >> 8 * i;  // here""",
        f"a data race at {{here}}, {thread(3)}: a write of byte 2 of element 0 of 'out' is not "
        f"ordered with a write at {{here}}, {thread(2)}",
        i == 0,
    ),
    "atomic and plain": Case(
        """atomic_store_explicit((device atomic_uint*)out, 0x3f800000u, memory_order_relaxed);  // a
        if (i == 127) out[1] = out[2 - 2 * bug];  // here""",
        f"a data race at {{here}}, {LAST}: a read of element 0 of 'out' is not ordered with an "
        f"atomic write at {{a}}, {thread(0)}",
        i == 0,
    ),
    "atomic count": Case(
        """threadgroup atomic_uint count;
        if (t == 0) *(threadgroup uint*)&count = 0;  // there
        if (!bug) BARRIER(mem_threadgroup);
        atomic_fetch_add_explicit(&count, 1, memory_order_relaxed);  // here
        BARRIER(mem_threadgroup);
        out[i] = atomic_load_explicit(&count, memory_order_relaxed);""",
        f"a data race at {{here}}, {thread(1)}: an atomic read of element 0 of 'count' is not "
        f"ordered with a write at {{there}}, {thread(0)}",
        64,
    ),
    "lanes that have not met": Case(
        """shared[t] = x[i];  // there
        if (lane < 16) simdgroup_barrier(mem_flags::mem_threadgroup);
        else simdgroup_barrier(mem_flags::mem_threadgroup);
        out[i] = shared[t ^ (bug ? 16 : 1)];  // here""",
        f"a data race at {{here}}, {thread(0)}: a read of element 16 of 'shared' is not ordered "
        f"with a write at {{there}}, {thread(16)}",
        i ^ 1,
    ),
    "lanes that met at second hand": Case(
        """shared[t] = x[i];  // there
        if (lane <= 1 - bug) simdgroup_barrier(mem_flags::mem_threadgroup);
        if (lane == 1 || lane == 2) simdgroup_barrier(mem_flags::mem_threadgroup);
        if (lane == 2) out[i] = shared[t - 2];  // here""",
        f"a data race at {{here}}, {thread(2)}: a read of element 0 of 'shared' is not ordered "
        f"with a write at {{there}}, {thread(0)}",
        (i - 2) * (lane == 2),
    ),
    "never written": Case(
        """if (t < 64 - bug) shared[t] = x[i];
        BARRIER(mem_threadgroup);
        out[i] = shared[63 - t];  // here""",
        f"a read of threadgroup memory that nothing wrote at {{here}}, {thread(0)}: element 63 of "
        "'shared'",
        i ^ 63,
    ),
    "written by an earlier threadgroup": Case(
        """if (i < 64 || !bug) shared[t] = x[i];
        BARRIER(mem_threadgroup);
        out[i] = shared[t];  // here""",
        f"a read of threadgroup memory that nothing wrote at {{here}}, {LAST}: element 63 of",
        i,
    ),
    "padding need not be written": Case(
        """threadgroup Padded from[64], to[64];
        if (!bug) { from[t].value = x[i]; from[t].tag = 1; }
        BARRIER(mem_threadgroup);
        to[t] = from[63 - t];  // here
        BARRIER(mem_threadgroup);
        out[i] = to[t].value;""",
        f"a read of threadgroup memory that nothing wrote at {{here}}, {thread(0)}: element 63 of "
        "'from'",
        i ^ 63,
    ),
}

MEETINGS = {
    "return before a barrier": Case(
        """if (t >= 40 && bug) return;
        BARRIER(mem_none);  // here
        out[i] = 1;""",
        f"a barrier that only some threads reach at {{here}}, {thread(0)}: the kernel has "
        f"returned {thread(40)}",
        1,
    ),
    "one barrier from two branches": Case(
        """if (t < 40 || !bug) wait_for_all();
        else wait_for_all();
        out[i] = 1;""",
        f"a barrier that only some threads reach at {{in wait_for_all}}, {thread(0)}: another "
        f"barrier is reached at {{in wait_for_all}}, {thread(40)}",
        1,
    ),
    "one barrier in two turns of a loop": Case(
        """for (uint turn = 0; turn < 2; ++turn)
          if (turn == (t & bug)) BARRIER(mem_none);  // here
        out[i] = 1;""",
        f"a barrier that only some threads reach at {{here}}, {thread(0)}",
        1,
    ),
    "inactive lane": Case(
        "if (t % 2) out[i] = simd_shuffle_xor(x[i], 2 - bug);  // here",
        f"a use of a shuffle from an inactive lane at {{here}}, {thread(1)}: the source is lane 0",
        (i ^ 2) * (i % 2),
    ),
    "matrix that some lanes miss": Case(
        """simdgroup_matrix<float, 8> m;
        if (lane >= bug) simdgroup_load(m, x);  // here
        if (i < 32) simdgroup_store(m, out);""",
        f"a simdgroup_matrix function that only some lanes reach at {{here}}, {thread(1)}",
        i * (i < 64),
    ),
    "tracing parts no lanes": Case(
        """const float taken = simd_shuffle_xor(lane % 2 ? one() : 0.0f, 1);
        out[i + bug] = taken;  // here""",
        f"a write out of bounds at {{here}}, {LAST}",
        1 - i % 2,
    ),
}


def unwritten(name, member=0):
    return (
        f"a use of a variable that nothing wrote, declared at {{here}}, {thread(member)}: '{name}'"
    )


UNDEFINED = {
    "a sum that starts anywhere": Case(
        """float total;  // here
        if (!bug || i != 5) total = 0;
        out[i] = total + x[i];""",
        unwritten("total", 5),
        i,
    ),
    "a maximum that starts anywhere": Case(
        """float most;  // here
        if (!bug) most = 1;
        out[i] = fmax(most, 2 + x[i]);""",
        unwritten("most"),
        2 + i,
    ),
    "times zero": Case(
        """half4 old;  // here
        old.xy = 1;
        out[i] = old[bug + 1] * weights[0];""",
        unwritten("old"),
        0,
    ),
    "an array's last element": Case(
        """float own[3];  // here
        for (uint k = 0; k < 3 - bug; ++k) own[k] = k;
        out[i] = own[2];""",
        unwritten("own"),
        2,
    ),
    "a member, and not padding": Case(
        """Padded record;  // here
        record.value = 1;
        if (!bug) record.tag = 0;
        if (i < 64) ((device Padded*)out)[i] = record;
        BARRIER(mem_device);
        if (i < 64 && !bug) out[2 * i + 1] = 0;""",
        unwritten("record"),
        (i + 1) % 2,
    ),
    "an index": Case(
        """uint at;  // here
        if (!bug) at = i;
        out[i] = x[at];""",
        unwritten("at"),
        i,
    ),
    "a matrix of sums": Case(
        """simdgroup_float8x8 sums;  // here
        const auto ones = make_filled_simdgroup_matrix<float, 8, 8>(1.0f);
        if (!bug) sums = ones;
        simdgroup_multiply_accumulate(sums, ones, ones, sums);
        out[i] = sums.thread_elements()[0];""",
        unwritten("sums"),
        9,
    ),
    "a shuffle that is dropped": Case(
        """if (lane >= 30) return;
        const float next = simd_shuffle_down(x[i], 1);  // here
        out[i] = lane < 29 + bug ? next : 0;""",
        f"a use of a shuffle from an inactive lane at {{here}}, {thread(29)}: "
        "the source is lane 30",
        np.where(lane < 29, i + 1, 0),
    ),
    "a broadcast from two lanes": Case(
        "out[i] = simd_broadcast(x[i], 3 + bug * (lane / 16));  // here",
        "a broadcast whose lane differs between threads at {here}",
        i - lane + 3,
    ),
    "an assertion": Case(
        """assert(x[i] < 128 - bug);  // here
        out[i] = 1;""",
        f"a failed assert at {{here}}, {LAST}",
        1,
    ),
    "a conversion that the translator can't see": Case(
        """out[i] = Narrow()(x[i] + 129 * bug);  // here""",
        "a real number out of an integer's range",
        i,
    ),
}

CASES = BOUNDS | OWN_MEMORY | RACES | MEETINGS | UNDEFINED


def make_source():
    """One kernel holds them all, which saves a compile for each."""
    branches = [
        f"  if (which == {number}) {{  // case {name}\n"
        f"{textwrap.indent(case.body, '    ')}\n    return;\n  }}\n"
        for number, (name, case) in enumerate(CASES.items())
    ]
    return HEADER + "".join(branches) + "}\n"


SOURCE = make_source()


def message_of(name):
    lines = SOURCE.splitlines()
    start = next(at for at, line in enumerate(lines) if line.endswith(f"// case {name}"))
    places = {}
    for at in [*range(start, len(lines)), *range(start)]:
        places.setdefault(lines[at].partition("// ")[2], f"<source>:{at + 1}")
    return "probe: " + CASES[name].message.format_map(places)


@functools.cache
def compiled(source, name="probe"):
    return ts.Library(source).kernel(name)


def kernel_with(body, parameters="", before=""):
    return compiled(f"""#include <metal_stdlib>
        using namespace metal; {before}
        kernel void probe(device float* out, {parameters} uint i [[thread_position_in_grid]],
                          uint lane [[thread_index_in_simdgroup]]) {{ {body} }}""")


def spaced_copy():
    return kernel_with("out[i * step] = x[i * step] + 1;", "device float* x, constant long& step,")
