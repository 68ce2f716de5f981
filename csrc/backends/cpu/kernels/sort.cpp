#include "args/sort.h"

#include <memory>
#include <numeric>
#include <vector>

#include "backends/cpu/kernels/lines.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// Up to this length, counting the smaller keys of each is quicker than passes over the digits.
constexpr int64_t max_counted_length = 16 * lanes;
// From this one on, a lone row is shared among the threads.
constexpr int64_t min_shared_length = int64_t{1} << 16;

using DigitCounts = std::array<int64_t, sort_digits>;

template <typename T>
std::unique_ptr<T[]> uncleared(int64_t count) {
  return std::unique_ptr<T[]>(new T[static_cast<size_t>(count)]);
}

// Finds the order of one row after another. Index is wide enough for the length.
template <typename U, typename Index>
class RowSorter {
 public:
  explicit RowSorter(const SortArgs& args)
      : order_(args.order),
        length_(args.length),
        kept_(args.kept),
        sifts_(length_ > max_counted_length / 2 && kept_ * 8 <= length_),
        entries_(uncleared<Entry>(sifts_ ? 2 * kept_ + block_length : 2 * length_)) {}

  // Calls visit(rank, index) for those that are kept.
  template <typename Visit>
  void sort(const U* row, int64_t parts, const Visit& visit) {
    const Entry* entries = sifts_                          ? sift(row)
                           : length_ <= max_counted_length ? count_smaller(row)
                                                           : by_digits(row, parts);
    in_parts(kept_, parts, [&](int64_t, int64_t begin, int64_t end) {
      for (int64_t rank = begin; rank < end; ++rank) visit(rank, entries[rank].index);
    });
  }

 private:
  struct Entry {
    U key;
    Index index;

    auto operator<=>(const Entry&) const = default;
  };

  template <typename Body>
  static void in_parts(int64_t count, int64_t parts, const Body& body) {
    if (parts == 1) return body(0, 0, count);
    parallel_for(parts, min_parallel_work, [&](int64_t begin, int64_t end) {
      for (int64_t part = begin; part < end; ++part)
        body(part, count * part / parts, count * (part + 1) / parts);
    });
  }

  void find_keys(U* keys, const U* values, int64_t count) const {
    const SortOrder order = order_;
    for (int64_t i = 0; i < count; ++i) keys[i] = key_of(values[i], order);
  }

  const Entry* count_smaller(const U* row) {
    std::array<U, max_counted_length> held;
    U* keys = held.data();
    find_keys(keys, row, length_);
    using Count = std::conditional_t<sizeof(U) == 1, uint16_t, U>;
    const auto length = static_cast<Count>(length_);
    for (Count i = 0; i < length; ++i) {
      Count rank = 0;
      for (Count j = 0; j < length; ++j)
        rank += (keys[j] < keys[i]) | ((keys[j] == keys[i]) & (j < i));
      entries_[rank] = {keys[i], static_cast<Index>(i)};
    }
    return entries_.get();
  }

  // Keeps what beats the kth best so far, which most blocks soon have none of.
  const Entry* sift(const U* row) {
    constexpr int64_t block = 64;
    Entry* const first = entries_.get();
    Entry* last = first;
    std::optional<U> bar;
    std::array<U, block> keys;
    for (int64_t start = 0; start < length_; start += block) {
      const int64_t count = std::min(block, length_ - start);
      find_keys(keys.data(), row + start, count);
      U least = keys[0];
      for (int64_t i = 0; i < count; ++i) least = std::min(least, keys.data()[i]);
      if (bar && least >= *bar) continue;
      for (int64_t i = 0; i < count; ++i) {
        *last = {keys.data()[i], static_cast<Index>(start + i)};
        last += !bar || last->key < *bar ? 1 : 0;
      }
      if (last - first < 2 * kept_) continue;
      std::nth_element(first, first + kept_ - 1, last);
      last = first + kept_;
      bar = last[-1].key;
    }
    std::sort(first, last);
    return first;
  }

  const Entry* by_digits(const U* row, int64_t parts) {
    Entry* from = entries_.get();
    Entry* to = from + length_;
    in_parts(length_, parts, [&, order = order_](int64_t, int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        from[i] = {key_of(row[i], order), static_cast<Index>(i)};
    });
    counts_.resize(static_cast<size_t>(parts));
    for (size_t shift = 0; shift < 8 * sizeof(U); shift += 8) {
      const auto digit = [shift](const Entry& entry) {
        return static_cast<uint8_t>(entry.key >> shift);
      };
      in_parts(length_, parts, [&, from](int64_t part, int64_t begin, int64_t end) {
        DigitCounts& counts = counts_.data()[part] = {};
        for (int64_t i = begin; i < end; ++i) ++counts[digit(from[i])];
      });
      if (!find_starts(digit(from[0]))) continue;
      in_parts(length_, parts, [&, from, to](int64_t part, int64_t begin, int64_t end) {
        DigitCounts& starts = counts_.data()[part];
        for (int64_t i = begin; i < end; ++i) to[starts[digit(from[i])]++] = from[i];
      });
      std::swap(from, to);
    }
    return from;
  }

  // False if all have this digit, and so need not move.
  bool find_starts(size_t first_digit) {
    int64_t alike = 0;
    for (const DigitCounts& counts : counts_) alike += counts[first_digit];
    int64_t start = 0;
    for (size_t digit = 0; digit < sort_digits && alike < length_; ++digit) {
      for (DigitCounts& counts : counts_) start += std::exchange(counts[digit], start);
    }
    return alike < length_;
  }

  SortOrder order_;
  int64_t length_;
  int64_t kept_;
  bool sifts_;
  std::unique_ptr<Entry[]> entries_;
  std::vector<DigitCounts> counts_;
};

template <typename U, typename Index>
void sort_rows(Bindings bindings) {
  const auto& args = bindings.back().as<SortArgs>();
  const auto sort_some = [&](int64_t begin, int64_t end, int64_t parts) {
    RowSorter<U, Index> sorter(args);
    for (int64_t number = begin; number < end; ++number) {
      const U* row = static_cast<const U*>(bindings[1].host_address()) + number * args.length;
      U* values = static_cast<U*>(bindings[0].host_address());
      auto* indices = static_cast<int64_t*>(bindings[0].host_address());
      const int64_t first = number * args.kept;
      sorter.sort(row, parts,
                  [=, gives_indices = args.gives_indices != 0](int64_t rank, Index index) {
                    gives_indices ? void(indices[first + rank] = static_cast<int64_t>(index))
                                  : void(values[first + rank] = row[index]);
                  });
    }
  };
  if (args.rows < thread_count() && args.length >= min_shared_length)
    return sort_some(0, args.rows, thread_count());
  parallel_for(args.rows, 8 * args.length,
               [&](int64_t begin, int64_t end) { sort_some(begin, end, 1); });
}

void sort(Bindings bindings) {
  const bool is_huge = bindings.back().as<SortArgs>().length > UINT32_MAX;
  with_width(size_of(bindings[1].dtype), [&]<typename U>(Tag<U>) {
    is_huge || sizeof(U) == 8 ? sort_rows<U, uint64_t>(bindings) : sort_rows<U, uint32_t>(bindings);
  });
}

// While the values go up, each search starts from the last one's place, in steps that double.
template <typename U>
void search_values(Bindings bindings) {
  // These come after the last place, and are looked at with no branch to mispredict.
  constexpr int64_t near = 8;
  const SearchArgs args = bindings.back().as<SearchArgs>();
  auto* out = static_cast<int64_t*>(bindings[0].host_address());
  const U* sorted = static_cast<const U*>(bindings[1].host_address());
  const U* values = static_cast<const U*>(bindings[2].host_address());
  parallel_for(args.count, 16, [=](int64_t begin, int64_t end) {
    int64_t rising = 0;
    U last = 0;
    for (int64_t number = begin; number < end; ++number) {
      const U wanted = key_of(values[number], args.order);
      const auto is_before = [&](int64_t place) {
        const U key = key_of(sorted[place], args.order);
        return (key < wanted) | ((key == wanted) & (args.is_after_equals != 0));
      };
      rising = wanted >= std::exchange(last, wanted) ? rising + 1 : 0;
      int64_t low = rising > 8 ? out[number - 1] : 0;
      if (rising > 8 && low + near <= args.length) {
        int64_t passed = 0;
        for (int64_t i = 0; i < near; ++i) passed += is_before(low + i) ? 1 : 0;
        out[number] = low + passed;
        if (passed < near) continue;
      }
      int64_t count = rising > 8 ? 1 : args.length;
      for (; rising > 8 && low + count <= args.length && is_before(low + count - 1); count *= 2)
        low += count;
      for (count = std::min(count, args.length - low); count > 1; count -= count / 2)
        low += static_cast<int64_t>(is_before(low + count / 2 - 1)) * (count / 2);
      out[number] = low + (count == 1 && is_before(low) ? 1 : 0);
    }
  });
}

void search(Bindings bindings) {
  with_width(size_of(bindings[2].dtype), [&]<typename U>(Tag<U>) { search_values<U>(bindings); });
}

}  // namespace

void add_sort_kernels(KernelTable& table) {
  table[Op::sort] = sort;
  table[Op::searchsorted] = search;
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
