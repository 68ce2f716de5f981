#include "args/normalize.h"

#include <vector>

#include "backends/cpu/kernels/families.h"
#include "backends/cpu/kernels/lines.h"
#include "backends/cpu/kernels/normalizers.h"

namespace tinsmith::cpu::TINSMITH_ISA {
namespace {

// Floats to a piece, which is read several times and should stay in the second-level cache.
constexpr int64_t piece_floats = 16384;
constexpr int64_t min_row_length = 8;

// A strip is one row, or, if ABREAST, up to `lanes` neighbouring rows.
template <typename Op, bool ABREAST>
class Normalizer {
 public:
  explicit Normalizer(Bindings bindings)
      : args_(bindings.back().as<NormalizeArgs>()),
        out_(line_of(bindings[0], args_.out_stride)),
        in_(line_of(bindings[1], args_.in_stride)),
        weight_(line_of(bindings[2], 1)),
        bias_(line_of(bindings[3], 1)),
        neighbours_(args_.rows.axes[0]),
        strips_per_run_(ceil_div(neighbours_.size.value, width)),
        strips_(args_.rows.count / neighbours_.size.value * strips_per_run_),
        pieces_(ceil_div(args_.length, piece_length)) {}

  void run() const {
    if (pieces_ > 1) return run_in_pieces();
    parallel_for(args_.rows.count, 4 * args_.length + 32, [&](int64_t begin, int64_t end) {
      Scratch& scratch = *scratch_for<Scratch>();
      const Affine affine = read_affine(0, scratch);
      for_each_run(args_.rows, begin, end, width, [&](const Offsets<2>& start, int64_t rows) {
        run_whole({start, rows}, affine, scratch);
      });
    });
  }

 private:
  static constexpr int64_t width = ABREAST ? lanes : 1;
  static constexpr int64_t piece_length = piece_floats / width;

  struct Strip {
    Offsets<2> start;
    int64_t rows;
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

  [[nodiscard]] int64_t length_from(int64_t first) const {
    return std::min(piece_length, args_.length - first);
  }

  [[nodiscard]] Strip strip_at(int64_t index) const {
    const int64_t first = index % strips_per_run_ * width;
    return {locate(args_.rows, index / strips_per_run_ * neighbours_.size.value + first),
            std::min(width, neighbours_.size.value - first)};
  }

  void run_whole(const Strip& strip, const Affine& affine, Scratch& scratch) const {
    const Piece<ABREAST> row = read(strip, 0, scratch);
    float* results = results_for(strip, 0, scratch);
    if constexpr (std::is_same_v<Op, Softmax>) {
      Op::whole(results, row);
    } else {
      rescale(results, row, Op::measure(row), affine);
    }
    write(results, strip, 0);
  }

  void run_in_pieces() const {
    std::vector<Stats> stats(static_cast<size_t>(strips_ * pieces_));
    const auto for_each_piece = [&](const auto& visit) {
      parallel_for(strips_ * pieces_, 2 * piece_floats, [&](int64_t begin, int64_t end) {
        for (int64_t task = begin; task < end; ++task) {
          visit(task, strip_at(task / pieces_), task % pieces_ * piece_length,
                *scratch_for<Scratch>());
        }
      });
    };
    for_each_piece([&](int64_t task, const Strip& strip, int64_t first, Scratch& scratch) {
      stats.data()[task] = Op::measure(read(strip, first, scratch));
    });
    // Pairwise, into each strip's first entry.
    for (Stats* own = stats.data(); own != stats.data() + stats.size(); own += pieces_) {
      for (int64_t reach = 1; reach < pieces_; reach *= 2) {
        for (int64_t i = 0; i + reach < pieces_; i += 2 * reach)
          own[i] = Op::merge(own[i], own[i + reach]);
      }
    }
    for_each_piece([&](int64_t task, const Strip& strip, int64_t first, Scratch& scratch) {
      float* results = results_for(strip, first, scratch);
      rescale(results, read(strip, first, scratch), stats.data()[task - task % pieces_],
              read_affine(first, scratch));
      write(results, strip, first);
    });
  }

  Affine read_affine(int64_t first, Scratch& scratch) const {
    const int64_t length = length_from(first);
    return {
        args_.has_weight != 0 ? read_line(weight_.from(first), length, scratch.weight.data())
                              : nullptr,
        args_.has_bias != 0 ? read_line(bias_.from(first), length, scratch.bias.data()) : nullptr};
  }

  Piece<ABREAST> read(const Strip& strip, int64_t first, Scratch& scratch) const {
    const Line row = in_.moved(strip.start[1]).from(first);
    const int64_t length = length_from(first);
    if (!ABREAST) return {read_line(row, length, scratch.values.data()), length};
    if (strip.rows < lanes) std::fill_n(scratch.values.data(), length * lanes, 0.0F);
    read_matrix(scratch.values.data(), lanes, {row.data, neighbours_.strides[1], row.dtype},
                row.stride, length, strip.rows);
    return {scratch.values.data(), length * lanes};
  }

  float* results_for(const Strip& strip, int64_t first, Scratch& scratch) const {
    return ABREAST ? scratch.values.data()
                   : workplace(out_.moved(strip.start[0]).from(first), scratch.values.data());
  }

  void write(const float* results, const Strip& strip, int64_t first) const {
    const Line row = out_.moved(strip.start[0]).from(first);
    if (!ABREAST) return write_line(results, row, length_from(first));
    for (int64_t i = 0; i < length_from(first); ++i) {
      write_from(results + i * lanes, {row.from(i).data, neighbours_.strides[0], row.dtype},
                 strip.rows);
    }
  }

  void rescale(float* results, const Piece<ABREAST>& piece, const Stats& stats,
               const Affine& affine) const {
    const auto scaled = Op::rescaler(stats, args_.eps);
    const auto [weight, bias] = affine;
    if (weight == nullptr && bias == nullptr) {
      transform(results, piece.size, scaled, piece.values);
    } else if (ABREAST) {
      for (int64_t i = 0; i < piece.size / lanes; ++i) {
        const Floats weighted =
            scaled(load(piece.values + i * lanes)) * (weight != nullptr ? weight[i] : 1.0F);
        store(results + i * lanes, weighted + (bias != nullptr ? bias[i] : 0.0F));
      }
    } else if (bias == nullptr) {
      transform(
          results, piece.size, [=](Floats x, Floats w) { return scaled(x) * w; }, piece.values,
          weight);
    } else if (weight == nullptr) {
      transform(
          results, piece.size, [=](Floats x, Floats b) { return scaled(x) + b; }, piece.values,
          bias);
    } else {
      transform(
          results, piece.size, [=](Floats x, Floats w, Floats b) { return scaled(x) * w + b; },
          piece.values, weight, bias);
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
  table[Op::layer_norm] = normalize<LayerNorm>;
}

}  // namespace tinsmith::cpu::TINSMITH_ISA
