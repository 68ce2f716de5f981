#include "args/normalize.h"

#include <vector>

#include "backends/cpu/kernels/lines.h"
#include "backends/cpu/kernels/normalizers.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// Floats to a piece, which is read several times and should stay in the second-level cache.
constexpr int64_t piece_floats = 16384;
// Shorter rows spend their time merging lanes.
constexpr int64_t min_row_length = 40;

// A strip is one row, or, if ABREAST, up to `lanes` neighbouring rows.
template <typename Op, bool ABREAST>
class Normalizer {
 public:
  explicit Normalizer(Bindings bindings)
      : args_(bindings.back().as<NormalizeArgs>()),
        out_(ABREAST ? line_of(bindings[0], args_.out_stride)
                     : output_line(bindings, args_.out_stride, args_.rows.count * args_.length,
                                   args_.length)),
        in_(line_of(bindings[1], args_.in_stride)),
        weight_(line_of(bindings[2], 1)),
        bias_(line_of(bindings[3], 1)),
        neighbours_(args_.rows.axes[0]),
        strips_per_run_(ceil_div(neighbours_.size.value, width)),
        strips_(ABREAST ? args_.rows.count / neighbours_.size.value * strips_per_run_
                        : args_.rows.count),
        pieces_(ceil_div(args_.length, piece_length)) {}

  void run() const {
    if (pieces_ > 1 || args_.channels.siblings > 1) return run_in_pieces();
    parallel_for(args_.rows.count, 4 * args_.length + 32, [&](int64_t begin, int64_t end) {
      Scratch& scratch = *scratch_for<Scratch>();
      Affine affine = {};
      int64_t row = begin;
      for_each_run(args_.rows, begin, end, width, [&](const Offsets<2>& start, int64_t rows) {
        if (row == begin || has_channels()) affine = read_affine(row, 0, scratch);
        run_whole({start[0], start[1], rows, row}, affine, scratch);
        row += rows;
      });
    });
  }

 private:
  static constexpr int64_t width = ABREAST ? lanes : 1;
  static constexpr int64_t piece_length = piece_floats / width;

  struct Strip {
    // Not an array, whose copy would be one wide load that waits for the last row to end.
    int64_t out_start;
    int64_t in_start;
    int64_t rows;
    int64_t first_row;
  };

  struct Affine {
    const float* weight;
    const float* bias;
  };

  // Padded, so that the three don't fall in the same cache sets.
  struct Scratch {
    std::array<float, piece_floats + 80> values;
    std::array<float, piece_floats + 80> weight;
    std::array<float, piece_floats + 80> bias;
  };

  [[nodiscard]] bool has_channels() const { return args_.channels.length.value != 0; }

  [[nodiscard]] int64_t length_from(int64_t first) const {
    return std::min(piece_length, args_.length - first);
  }

  [[nodiscard]] Strip strip_at(int64_t index) const {
    const int64_t first = index % strips_per_run_ * width;
    const int64_t row = index / strips_per_run_ * neighbours_.size.value + first;
    const Offsets<2> start = locate(args_.rows, row);
    return {start[0], start[1], std::min(width, neighbours_.size.value - first), row};
  }

  void run_whole(const Strip& strip, const Affine& affine, Scratch& scratch) const {
    Piece<ABREAST> row = read(strip, 0, scratch);
    if constexpr (std::is_same_v<Op, Softmax>) {
      // A whole row keeps its exponentials, and so computes each once.
      float* kept = ABREAST ? scratch.values.data()
                            : workplace(out_.moved(strip.out_start), scratch.values.data());
      const Floats scale =
          1.0F / exponentiate(kept, row, upcoming(strip.in_start + neighbours_.strides[1])).spread;
      write(
          strip, 0, scratch, [scale](Floats x) { return x * scale; },
          static_cast<const float*>(kept));
    } else {
      const RowStats stats =
          measure(row, scratch, upcoming(strip.in_start + neighbours_.strides[1]));
      rescale(strip, 0, scratch, stats, row, affine);
    }
  }

  // Leaves the piece in the unit of its stats.
  [[gnu::always_inline]] RowStats measure(Piece<ABREAST>& piece, Scratch& scratch,
                                          Upcoming next) const {
    RowStats stats = measure_once(Op(), piece, next);
    if (Op::sums_squares && any_lane(~is_in_range(stats, args_.eps))) [[unlikely]]
      measure_in_own_unit(stats, piece, scratch);
    return stats;
  }

  [[gnu::noinline]] void measure_in_own_unit(RowStats& stats, Piece<ABREAST>& piece,
                                             Scratch& scratch) const {
    const Floats unit = is_in_range(stats, args_.eps)
                            ? stats.unit
                            : unit_for(piece.largest_magnitude(splat(args_.root_eps)));
    piece = piece.times(unit, scratch.values.data());
    stats = measure_once(Op(), piece, {});
    stats.unit = unit;
  }

  // Only a hint, so the offset may lie past the end.
  [[nodiscard]] Upcoming upcoming(int64_t offset) const {
    if (ABREAST || in_.stride != 1) return {};
    const int64_t size = size_of(in_.dtype);
    return {reinterpret_cast<uintptr_t>(in_.data) + static_cast<uintptr_t>(offset * size), size};
  }

  // Into the first, and so that roundings don't add up.
  static void merge_in_pairs(RowStats* stats, int64_t count) {
    for (int64_t reach = 1; reach < count; reach *= 2) {
      for (int64_t i = 0; i + reach < count; i += 2 * reach)
        stats[i] = Op::merge(stats[i], stats[i + reach]);
    }
  }

  void run_in_pieces() const {
    std::vector<RowStats> stats(static_cast<size_t>(strips_ * pieces_));
    std::vector<RowStats> totals(stats.size());
    const auto measure_pieces = [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task)
        stats.data()[task] = totals.data()[task] =
            measure_piece(strip_at(task / pieces_), task % pieces_ * piece_length);
    };
    const auto merge = [&](int64_t strip) {
      merge_in_pairs(totals.data() + strip * pieces_, pieces_);
    };
    const auto finish = [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task)
        finish_piece(strip_at(task / pieces_), task % pieces_ * piece_length, stats.data()[task],
                     totals.data()[task - task % pieces_]);
    };
    // With strips to go round, a thread takes one whole, and finds it in the cache the second time.
    if (strips_ >= 4 * thread_count() && args_.channels.siblings == 1) {
      return parallel_for(strips_, pieces_ * piece_floats, [&](int64_t begin, int64_t end) {
        for (int64_t strip = begin; strip < end; ++strip) {
          measure_pieces(strip * pieces_, (strip + 1) * pieces_);
          merge(strip);
          finish(strip * pieces_, (strip + 1) * pieces_);
        }
      });
    }
    parallel_for(strips_ * pieces_, 2 * piece_floats, measure_pieces);
    for (int64_t strip = 0; strip < strips_; ++strip) merge(strip);
    if (args_.channels.siblings > 1) merge_siblings(totals.data());
    parallel_for(strips_ * pieces_, 2 * piece_floats, finish);
  }

  // Gives each row the stats of all its siblings. A strip's are in its first entry.
  void merge_siblings(RowStats* totals) const {
    static constexpr std::array fields = {&RowStats::center, &RowStats::offset, &RowStats::spread,
                                          &RowStats::unit};
    const int64_t siblings = args_.channels.siblings;
    const auto for_each_sibling = [&](int64_t first, const auto& visit) {
      for (int64_t row = first; row < first + siblings; ++row) {
        const int64_t place = row % neighbours_.size.value;
        const int64_t strip = row / neighbours_.size.value * strips_per_run_ + place / width;
        visit(totals[strip * pieces_], place % width);
      }
    };
    std::vector<RowStats> each(static_cast<size_t>(siblings));
    for (int64_t first = 0; first < args_.rows.count; first += siblings) {
      size_t count = 0;
      for_each_sibling(first, [&](RowStats own, int64_t lane) {
        for (const auto field : fields) own.*field = splat((own.*field)[lane]);
        each[count++] = own;
      });
      merge_in_pairs(each.data(), siblings);
      for_each_sibling(first, [&](RowStats& own, int64_t lane) {
        // A strip's count is that of one row, so the spread is shared out.
        RowStats share = each[0];
        share.spread /= static_cast<float>(siblings);
        const Ints is_own = ABREAST ? lane_numbers() == static_cast<int32_t>(lane) : ~Ints{};
        for (const auto field : fields) own.*field = is_own ? share.*field : own.*field;
      });
    }
  }

  // Where softmax can leave a piece's exponentials until its row's sum is known, if anywhere.
  [[nodiscard]] float* kept_exponentials(const Strip& strip, int64_t first) const {
    if (ABREAST || !std::is_same_v<Op, Softmax> || out_.dtype != DType::float32 || out_.stride != 1)
      return nullptr;
    return reinterpret_cast<float*>(out_.moved(strip.out_start + first).data);
  }

  [[nodiscard]] RowStats measure_piece(const Strip& strip, int64_t first) const {
    Scratch& scratch = *scratch_for<Scratch>();
    Piece<ABREAST> piece = read(strip, first, scratch);
    float* kept = kept_exponentials(strip, first);
    const Upcoming next = upcoming(strip.in_start + first + piece_length);
    return kept == nullptr ? measure(piece, scratch, next) : exponentiate(kept, piece, next);
  }

  void finish_piece(const Strip& strip, int64_t first, const RowStats& own,
                    const RowStats& total) const {
    if (float* kept = kept_exponentials(strip, first)) {
      const Floats scale = exp_nonpositive(own.center - total.center) / total.spread;
      return transform(
          kept, length_from(first), [scale](Floats x) { return x * scale; },
          static_cast<const float*>(kept));
    }
    Scratch& scratch = *scratch_for<Scratch>();
    Piece<ABREAST> piece = read(strip, first, scratch);
    if (any_lane(total.unit != 1.0F)) piece = piece.times(total.unit, scratch.values.data());
    rescale(strip, first, scratch, total, piece, read_affine(strip.first_row, first, scratch));
  }

  void read_by_channel(float* room, const Line& line, int64_t row, int64_t first) const {
    const auto& [kinds, length, in_row, siblings] = args_.channels;
    const int64_t end = first + length_from(first);
    for (int64_t at = first; at < end;) {
      const int64_t count = std::min(end, (at / length.value + 1) * length.value) - at;
      std::array<float, lanes> values;
      for (int64_t lane = 0; lane < width; ++lane)
        read_into(values.data() + lane,
                  line.from((row + lane) % kinds.value * in_row + at / length.value), 1);
      transform(room + (at - first) * width, count * width,
                [same = ABREAST ? load(values.data()) : splat(values[0])] { return same; });
      at += count;
    }
  }

  Affine read_affine(int64_t row, int64_t first, Scratch& scratch) const {
    const int64_t length = length_from(first);
    const auto read_one = [&](const Line& line, float* room) -> const float* {
      if (has_channels()) {
        read_by_channel(room, line, row, first);
        return room;
      }
      if (!ABREAST) return read_line(line.from(first), length, room);
      // Each value fills a vector, from the last down so that none is overwritten unread.
      read_into(room, line.from(first), length);
      for (int64_t i = length - 1; i >= 0; --i) store(room + i * lanes, splat(room[i]));
      return room;
    };
    return {args_.has_weight != 0 ? read_one(weight_, scratch.weight.data()) : nullptr,
            args_.has_bias != 0 ? read_one(bias_, scratch.bias.data()) : nullptr};
  }

  Piece<ABREAST> read(const Strip& strip, int64_t first, Scratch& scratch) const {
    const Line row = in_.moved(strip.in_start).from(first);
    const int64_t length = length_from(first);
    if (!ABREAST) return {read_line(row, length, scratch.values.data()), length};
    if (strip.rows < lanes) std::fill_n(scratch.values.data(), length * lanes, 0.0F);
    read_matrix(scratch.values.data(), lanes, {row.data, neighbours_.strides[1], row.dtype},
                row.stride, length, strip.rows);
    return {scratch.values.data(), length * lanes};
  }

  // The piece of the output that starts at `first` becomes function(sources...).
  template <typename Function, typename... In>
  void write(const Strip& strip, int64_t first, Scratch& scratch, const Function& function,
             const In*... sources) const {
    const Line row = out_.moved(strip.out_start).from(first);
    const int64_t length = length_from(first);
    if constexpr (ABREAST) {
      transform(scratch.values.data(), length * lanes, function, sources...);
      write_matrix(scratch.values.data(), lanes, {row.data, neighbours_.strides[0], row.dtype},
                   row.stride, length, strip.rows);
    } else {
      transform_into(row, length, scratch.values.data(), function, sources...);
    }
  }

  void rescale(const Strip& strip, int64_t first, Scratch& scratch, const RowStats& stats,
               const Piece<ABREAST>& piece, const Affine& affine) const {
    const Floats finished = Op::finish(stats, eps_in(stats.unit, args_.eps, args_.root_eps));
    const auto scaled = [stats, finished](Floats x) { return Op::apply(x, stats, finished); };
    const auto emit = [&](const auto& function, const auto*... parameters) {
      write(strip, first, scratch, function, piece.values, parameters...);
    };
    const auto [weight, bias] = affine;
    if (weight == nullptr && bias == nullptr) {
      emit(scaled);
    } else if (bias == nullptr) {
      emit([=](Floats x, Floats w) { return scaled(x) * w; }, weight);
    } else if (weight == nullptr) {
      emit([=](Floats x, Floats b) { return scaled(x) + b; }, bias);
    } else {
      emit([=](Floats x, Floats w, Floats b) { return scaled(x) * w + b; }, weight, bias);
    }
  }

  const NormalizeArgs& args_;
  Line out_;
  Line in_;
  Line weight_;
  Line bias_;
  const Axis<2>& neighbours_;
  int64_t strips_per_run_;
  int64_t strips_;
  int64_t pieces_;
};

template <typename Op>
void normalize(Bindings bindings) {
  const auto& args = bindings.back().as<NormalizeArgs>();
  const Axis<2>& neighbours = args.rows.axes[0];
  const bool side_by_side = std::abs(neighbours.strides[1]) < std::abs(args.in_stride);
  if (neighbours.size.value >= lanes / 2 && (side_by_side || args.length < min_row_length)) {
    Normalizer<Op, true>(bindings).run();
  } else {
    Normalizer<Op, false>(bindings).run();
  }
}

}  // namespace

void add_normalize_kernels(KernelTable& table) {
  table[Op::softmax] = normalize<Softmax>;
  table[Op::log_softmax] = normalize<LogSoftmax>;
  table[Op::rms_norm] = normalize<RmsNorm>;
  table[Op::layer_norm] = table[Op::group_norm] = normalize<LayerNorm>;
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
