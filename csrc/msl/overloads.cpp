#include <map>
#include <utility>

#include "msl/rewrites.h"

namespace tinsmith::msl {
namespace {

using Renamed = std::map<std::string_view, size_t>;

// A declaration, taken apart into what is left of it in C++ and what is not.
struct Overload {
  const Declaration* declaration;
  std::string signature;  // without address spaces, const, and its parameters' names
  std::string spaces;
  std::string constness;
  std::string body;
};

Renamed parameter_names(const Syntax& syntax, const Declaration& declaration) {
  Renamed names;
  for (const Range each : syntax.split_at_commas(declaration.parameters.value_or(Range{}))) {
    if (const auto name = syntax.declared_name(each))
      names.emplace(syntax[*name].text, names.size());
  }
  return names;
}

Overload take_apart(const Unit& unit, const Declaration& declaration) {
  const Syntax& syntax = unit.syntax;
  Overload overload = {&declaration,
                       text(declaration.qualified_name(), " ", declaration.owner.value_or(SIZE_MAX),
                            spell(syntax[declaration.template_header]))};
  const Range head = {declaration.name_token, declaration.head().end};
  const size_t end = syntax.find(head, {":", ";"});
  const Renamed names = parameter_names(syntax, declaration);
  bool is_const = false;
  for (const Token& token : syntax[{head.begin, end}]) {
    if (token.is_any({"const", "constant"})) is_const = true;
    if (is_address_space(token) && token != "thread") {
      overload.spaces += text(overload.constness.size(), token.text);
    } else if (token.is_any({"*", "&", ",", ")"})) {
      // The const of a parameter that is passed by value is no part of the signature.
      overload.constness += std::exchange(is_const, false) && token.is_any({"*", "&"}) ? 'c' : '-';
    }
    if (!is_address_space(token) && token != "const" && !names.contains(token.text))
      overload.signature += token.text + ' ';
  }
  if (is_const && !unit.is_constructor(declaration)) overload.constness += 'c';

  for (const Token& token : syntax[{end, declaration.whole.end}]) {
    if (is_address_space(token) || token == "const") continue;
    const auto name = names.find(token.text);
    overload.body += (name != names.end() ? text("$", name->second) : token.text) + ' ';
  }
  return overload;
}

// Members go unused more often than not, and no other step leaves them out.
bool is_unused_member(const Declaration& declaration, const std::map<std::string_view, int>& uses) {
  return declaration.owner && !declaration.name.empty() && uses.at(declaration.name) == 0;
}

std::map<std::string_view, int> count_uses(const Unit& unit) {
  std::map<std::string_view, int> uses;
  for (const Token& token : unit.syntax[{0, unit.syntax.size()}]) {
    if (token.is_name()) ++uses[token.text];
  }
  for (const Declaration& declaration : unit.declarations) {
    if (declaration.owner && declaration.parameters) --uses[declaration.name];
  }
  return uses;
}

}  // namespace

void demote_member_specializations(const Unit& unit, Edits& edits) {
  const Syntax& syntax = unit.syntax;
  std::map<std::string_view, int> spelled_out;
  for (size_t index = 0; index < syntax.size(); ++index) {
    if (syntax[index + 1] == "<") ++spelled_out[syntax[index].text];
  }
  std::vector<std::pair<const Declaration*, Range>> specializations;
  for (const Declaration& member : unit.declarations) {
    if (!member.owner || !member.parameters || member.template_header.empty() ||
        member.is_template())
      continue;
    const size_t open = member.parameters->begin - 1;
    const Range arguments = {member.name.empty() ? syntax.find({member.name_token + 2, open}, {"<"})
                                                 : member.name_token + 1,
                             open};
    if (!arguments.empty()) --spelled_out[syntax[arguments.begin - 1].text];
    specializations.emplace_back(&member, arguments);
  }
  for (const auto& [member, arguments] : specializations) {
    if (spelled_out[member->name] > 0) continue;
    edits.replace(member->template_header, "");
    if (!arguments.empty()) edits.replace(arguments, "");
  }
}

void qualify_specializations(const Unit& unit, Edits& edits) {
  const Syntax& syntax = unit.syntax;
  Names primaries;
  for (const Declaration& each : unit.declarations) {
    const size_t name = each.name_token;
    if (each.template_header.empty() || !syntax[name - 1].is_any({"struct", "class"})) continue;
    if (syntax[name + 1] != "<") {
      primaries.insert(syntax[name].text);
    } else if (!primaries.contains(syntax[name].text) && each.namespaces.empty() && !each.owner) {
      edits.replace(name, "metal::" + syntax[name].text);
    }
  }
}

std::vector<Obstacle> merge_overloads(const Unit& unit, Edits& edits) {
  const Syntax& syntax = unit.syntax;
  const std::map<std::string_view, int> uses = count_uses(unit);
  std::vector<Obstacle> obstacles;
  // The first declaration of each signature, for each way of being const.
  std::map<std::string, std::map<std::string, Overload>> seen;
  for (const Declaration& declaration : unit.declarations) {
    const bool is_prototype = declaration.parameters && declaration.body.empty();
    const bool can_collide = declaration.parameters || syntax[declaration.name_token + 1] == "<";
    if (!can_collide || declaration.is_instantiation || (is_prototype && !declaration.owner))
      continue;
    Overload overload = take_apart(unit, declaration);
    std::map<std::string, Overload>& namesakes = seen[overload.signature];
    const auto twin = namesakes.find(overload.constness);
    const Overload& rival = twin != namesakes.end() ? twin->second
                            : namesakes.empty()     ? overload
                                                    : namesakes.begin()->second;
    if (rival.spaces != overload.spaces) {
      const bool is_same = rival.body == overload.body || is_unused_member(declaration, uses);
      if (is_same && twin != namesakes.end()) edits.erase(declaration.whole);
      if (!is_same) {
        obstacles.push_back(
            {declaration.name_token,
             text("overloads of '", syntax[declaration.name_token].text,
                  "' that differ only by address space are not supported unless their bodies are "
                  "the same; the other is at ",
                  syntax[rival.declaration->name_token].location)});
      }
    }
    namesakes.emplace(overload.constness, std::move(overload));
  }
  return obstacles;
}

}  // namespace tinsmith::msl
