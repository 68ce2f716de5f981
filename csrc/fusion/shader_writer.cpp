// Sizes and strides are written into the source, so that the compiler divides by constants. A dense
// operand has none, and scalars come as arguments, so many chains share a pipeline.
#include "fusion/shader_writer.h"

#include "core/errors.h"
#include "dispatch/launch.h"

namespace tinsmith::fusion {
namespace {

constexpr size_t metal_buffers = 31;

std::string constant(int64_t value) { return text("Index(", value, ")"); }

// Its arithmetic wraps round, which takes care of negative strides.
std::string offset_in(const Tensor& view) {
  std::string sum = constant(view.origin());
  int64_t period = 1;
  for (int axis = view.rank() - 1; axis >= 0; period *= view.shape[axis--]) {
    if (view.strides[axis] == 0) continue;
    sum += text(" + i / ", constant(period), axis > 0 ? " % " + constant(view.shape[axis]) : "",
                " * ", constant(view.strides[axis]));
  }
  return sum;
}

// The longest chunk that lies within one run of this stride, wherever it starts.
int64_t longest_chunk(const Tensor& view, int64_t stride) {
  const auto fits = [&](int64_t width) {
    return (view.rank() == 1 || view.shape.back() % width == 0) &&
           (stride == 0 || is_packed(view, view.rank() - 1, width));
  };
  int64_t width = view.strides.back() == stride ? pack_bytes : 1;
  while (width > 1 && !fits(width)) width /= 2;
  return width;
}

class ShaderWriter {
 public:
  ShaderWriter(const Group& group, ChainArgs& args) : group_(group), places_(group.nodes.size()) {
    size_t scalars = 0;
    for (int index = 0; index < size(); ++index) {
      const Node& node = group.node(index);
      if (node.is(Node::Kind::stage)) stages_.push_back(index);
      if (!node.is(Node::Kind::scalar)) continue;
      places_[static_cast<size_t>(index)] = scalars;
      args.scalars[scalars++] = node.bits;
    }
    if (group.form == Group::Form::normalize || group.holds_rows())
      given_ = group.node(stages_.back()).inputs[0];
    early_ = sources_of([](const Node& node) { return node.is(Node::Kind::stage); }, Node::none);
    late_ = sources_of(is_element_store, given_);
  }

  [[nodiscard]] std::string source() const {
    return text("#define TINSMITH_CHAIN Chain{", each_operand("p", ", "), "chain_args}\n",
                "#define TINSMITH_SPLICED ", parameters(), "\n",
                "#define TINSMITH_INPUT(pointer) (Spliced<Chain, as_input>{TINSMITH_CHAIN, 0})\n",
                "#define TINSMITH_RESULT(pointer) (Spliced<Chain, as_result>{TINSMITH_CHAIN, 0})\n",
                "#define TINSMITH_EACH_STAGE(apply)", each_stage(), "\n",
                "#include \"lib/chain.h\"\n#include \"lib/reducers.h\"\n\nstruct Chain {\n",
                members(), types(), loads(), rows(), stages(), stores(), "};\n\n");
  }

  [[nodiscard]] Splice::Side side_of(int index) const {
    const Node& node = group_.node(index);
    if (group_.form == Group::Form::reduce)
      return node.level == Level::element ? Splice::input_side : Splice::result_side;
    return early_[static_cast<size_t>(index)] ? Splice::both_sides : Splice::result_side;
  }

 private:
  using Marks = std::vector<bool>;

  static bool is_element_store(const Node& node) {
    return node.is(Node::Kind::store) && node.level == Level::element;
  }

  [[nodiscard]] int size() const { return static_cast<int>(group_.nodes.size()); }

  // Whether it is a member of Known.
  [[nodiscard]] bool is_known(int index) const {
    const Node& node = group_.node(index);
    if (node.is(Node::Kind::scalar) || node.is(Node::Kind::store)) return false;
    return node.is(Node::Kind::stage) || node.level == Level::row;
  }

  // The values of elements that the chosen nodes take, and all that those are computed from.
  template <typename IsChosen>
  [[nodiscard]] Marks sources_of(const IsChosen& is_chosen, int given) const {
    Marks marks(group_.nodes.size());
    for (const Node& node : group_.nodes) {
      if (is_chosen(node) && node.inputs[0] != Node::none)
        marks[static_cast<size_t>(node.inputs[0])] = true;
    }
    const auto is_at_hand = [&](int index) { return index == given || is_known(index); };
    group_.mark_sources(marks, is_at_hand);
    for (int index = 0; index < size(); ++index) {
      if (is_at_hand(index) || group_.node(index).is(Node::Kind::scalar))
        marks[static_cast<size_t>(index)] = false;
    }
    return marks;
  }

  template <typename Write>
  [[nodiscard]] std::string for_each(Node::Kind kind, Level level, const Write& write) const {
    std::string lines;
    for (int index = 0; index < size(); ++index) {
      const Node& node = group_.node(index);
      if (node.is(kind) && node.level == level) lines += write(index, node);
    }
    return lines;
  }

  [[nodiscard]] std::string each_operand(const char* before, const char* after) const {
    std::string list;
    for (size_t i = 0; i < group_.operands.size(); ++i) list += text(before, i, after);
    return list;
  }

  [[nodiscard]] std::string each_stage() const {
    std::string list;
    for (size_t i = 0; i < stages_.size(); ++i) list += text(" apply(Stage", i, ")");
    return list;
  }

  static std::string pointer(const Node& node) {
    return text("device ", node.is(Node::Kind::load) ? "const " : "", shader_type(node.dtype),
                "* p", node.operand);
  }

  [[nodiscard]] std::string parameters() const {
    size_t slot = metal_buffers - 1 - group_.operands.size();
    std::string list;
    for (const Node& node : group_.nodes) {
      if (node.operand != Node::none) list += text(pointer(node), " [[buffer(", slot++, ")]], ");
    }
    return text(list, "constant ChainArgs& chain_args [[buffer(", slot, ")]],");
  }

  [[nodiscard]] std::string members() const {
    const bool is_narrow = std::ranges::all_of(group_.operands, [&](const Tensor& view) {
      return std::string_view(index_type(group_.device(), {&view}, group_.count)) == "int32_t";
    });
    std::string lines = text("  using Index = ", is_narrow ? "uint32_t" : "uint64_t", ";\n",
                             "  enum { reduces = ", group_.form == Group::Form::reduce, " };\n");
    for (const Node& node : group_.nodes) {
      if (node.operand == Node::none) continue;
      const Tensor& view = group_.operand_of(node);
      lines += text("  ", pointer(node), ";\n  struct Layout", node.operand, " {\n",
                    "    enum { packs = ", longest_chunk(view, 1),
                    ", repeats = ", longest_chunk(view, 0), " };\n",
                    "    static Index at(Index i) { return ", offset_in(view), "; }\n  };\n");
    }
    return lines + "  constant ChainArgs& args;\n";
  }

  [[nodiscard]] std::string types() const {
    const auto field = [](const char* type) {
      return [type](int index, const Node& node) {
        return text("    ", type, "<", shader_type(node.dtype), ", W> v", index, ";\n");
      };
    };
    std::string known;
    for (int index = 0; index < size(); ++index) {
      if (is_known(index))
        known += text("    Element<", shader_type(group_.node(index).dtype), "> v", index, ";\n");
    }
    if (!stages_.empty()) known += text("    Element<", input_type(stages_.back()), "> given;\n");
    return text("  template <int W>\n  struct Inputs {\n",
                for_each(Node::Kind::load, Level::element, field("Fetched")), "  };\n",
                "  template <int W>\n  struct Outputs {\n",
                for_each(Node::Kind::store, Level::element, field("Pack")), "  };\n",
                "  struct Known {\n", known, "  };\n");
  }

  [[nodiscard]] const char* input_type(int stage) const {
    const int input = group_.node(stage).inputs[0];
    return shader_type(group_.node(input != Node::none ? input : stage).dtype);
  }

  // The functions that these go into have `args` and `known`.
  [[nodiscard]] std::string name(int index, int given = Node::none) const {
    const Node& node = group_.node(index);
    if (index == given) return "known.given";
    if (!node.is(Node::Kind::scalar)) return text(is_known(index) ? "known.v" : "v", index);
    return text("scalar_of<", shader_type(node.dtype), ">(args.scalars[",
                places_[static_cast<size_t>(index)], "])");
  }

  [[nodiscard]] std::string formula(const Node& node, int given = Node::none) const {
    const auto input = [&](size_t i) { return name(node.inputs[i], given); };
    if (node.op == Op::copy && group_.node(node.inputs[0]).dtype == node.dtype) return input(0);
    if (node.op == Op::where)
      return text("either(as_operand<Flag>(", input(0), ".wide), ", input(1), ", ", input(2), ")");
    std::string operands;
    for (size_t i = 0; i < node.inputs.size() && node.inputs[i] != Node::none; ++i)
      operands += ", " + input(i);
    return text("apply_to<", traits(node.op).functor, ", ", shader_type(node.dtype), ", ",
                shader_type(node.operand_dtype), ">(args.zero", operands, ")");
  }

  [[nodiscard]] std::string elements(const Marks& marks, int given) const {
    std::string lines;
    for (int index = 0; index < size(); ++index) {
      const Node& node = group_.node(index);
      if (!marks[static_cast<size_t>(index)]) continue;
      lines += text("    const Element<", shader_type(node.dtype), "> v", index, " = ",
                    node.is(Node::Kind::load) ? text("element_of(inputs.v", index, ".at(i))")
                                              : formula(node, given),
                    ";\n");
    }
    return lines;
  }

  // A reduction's kernel still holds the early chunks when it stores. The others load them again.
  [[nodiscard]] std::string loads() const {
    const auto function = [&](const char* when, const auto& is_loaded) {
      const auto load = [&](int index, const Node& node) {
        return is_loaded(static_cast<size_t>(index))
                   ? text("    inputs.v", index, " = load_operand<W, Layout", node.operand, ">(p",
                          node.operand, ", index);\n")
                   : "";
      };
      return text("  template <int W>\n  void load_", when,
                  "(thread Inputs<W>& inputs, Index index) const thread {\n",
                  for_each(Node::Kind::load, Level::element, load), "  }\n");
    };
    const bool reduces = group_.form == Group::Form::reduce;
    return function("early", [&](size_t i) { return early_[i]; }) +
           function("late", [&](size_t i) { return late_[i] && !(reduces && early_[i]); });
  }

  // The values of a row that can be computed once this stage is known, and no sooner.
  [[nodiscard]] std::string row_values_after(int stage) const {
    std::vector<int> awaited(group_.nodes.size(), Node::none);
    std::string lines;
    for (int index = 0; index < size(); ++index) {
      const Node& node = group_.node(index);
      int& last = awaited[static_cast<size_t>(index)];
      for (const int input : node.inputs)
        last = input != Node::none ? std::max(last, awaited[static_cast<size_t>(input)]) : last;
      if (node.is(Node::Kind::stage)) last = index;
      if (node.is(Node::Kind::map) && node.level == Level::row && last == stage)
        lines += text("    ", name(index), " = ", formula(node), ";\n");
    }
    return lines;
  }

  [[nodiscard]] std::string rows() const {
    const auto load = [&](int index, const Node& node) {
      return text("    ", name(index), " = element_of(p", node.operand, "[Layout", node.operand,
                  "::at(row)]);\n");
    };
    const auto store = [&](int, const Node& node) {
      return text("    p", node.operand, "[Layout", node.operand,
                  "::at(row)] = ", name(node.inputs[0]), ".stored;\n");
    };
    return text("  Known start(Index row) const thread {\n    Known known = {};\n",
                for_each(Node::Kind::load, Level::row, load), row_values_after(Node::none),
                "    return known;\n  }\n  void store_row(Known known, Index row) const thread {\n",
                for_each(Node::Kind::store, Level::row, store), "  }\n");
  }

  [[nodiscard]] std::string stages() const {
    std::string lines;
    for (size_t number = 0; number < stages_.size(); ++number) {
      const int index = stages_[number];
      const Node& stage = group_.node(index);
      lines += text("  struct Stage", number, " {\n    using In = ", input_type(index),
                    ";\n    using Out = ", shader_type(stage.dtype), ";\n");
      if (stage.level == Level::row)
        lines += text("    using Op = ", traits(stage.op).functor, ";\n");
      if (stage.inputs[0] != Node::none) {
        const Marks marks =
            sources_of([&](const Node& node) { return &node == &stage; }, Node::none);
        lines +=
            text("    template <int W>\n",
                 "    static Element<In> input(constant ChainArgs& args, Inputs<W> inputs, int i, "
                 "Known known) {\n",
                 elements(marks, Node::none), "    return ", name(stage.inputs[0]), ";\n    }\n");
      }
      lines += text(
          "    static void take(constant ChainArgs& args, thread Known& known, Out result) {\n",
          "    ", name(index), " = Sealed<Out>::of(result, args.zero);\n", row_values_after(index),
          "    }\n  };\n");
    }
    return lines;
  }

  [[nodiscard]] std::string stores() const {
    const auto keep = [&](int index, const Node& node) {
      return text("    outputs.v", index, ".at[i] = ", name(node.inputs[0], given_), ".stored;\n");
    };
    const auto store = [&](int index, const Node& node) {
      return text("    store_operand<W, Layout", node.operand, ">(p", node.operand,
                  ", index, outputs.v", index, ");\n");
    };
    return text(
        "  template <int W>\n  void evaluate(thread Outputs<W>& outputs, Inputs<W> inputs, ",
        "int i, Known known) const thread {\n", elements(late_, given_),
        for_each(Node::Kind::store, Level::element, keep), "  }\n",
        "  template <int W>\n  void store(Outputs<W> outputs, Index index) const thread {\n",
        for_each(Node::Kind::store, Level::element, store), "  }\n");
  }

  const Group& group_;
  std::vector<size_t> places_;  // of the scalars among the arguments
  std::vector<int> stages_;
  int given_ = Node::none;  // the last stage's input, where its kernel holds that
  Marks early_;
  Marks late_;
};

}  // namespace

Splice write_shader(const Group& group, ChainArgs& args) {
  const ShaderWriter writer(group, args);
  Splice splice = {writer.source()};
  for (size_t index = 0; index < group.nodes.size(); ++index) {
    const Node& node = group.nodes[index];
    if (node.operand == Node::none) continue;
    const Tensor& view = group.operand_of(node);
    splice.bind(node.is(Node::Kind::load) ? read(view) : write(view),
                writer.side_of(static_cast<int>(index)));
  }
  splice.bind(by_value(args));
  return splice;
}

}  // namespace tinsmith::fusion
