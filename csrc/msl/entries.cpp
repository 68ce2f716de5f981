#include "msl/entries.h"

#include <map>

namespace tinsmith::msl {
namespace {

constexpr size_t max_listed_names = 20;

bool is_marked(const Syntax& syntax, const Declaration& declaration, std::string_view stage) {
  return syntax.has({declaration.whole.begin, declaration.name_token}, {stage}) ||
         syntax.attribute(declaration.head(), stage);
}

std::optional<std::string> host_name(const Syntax& syntax, const Declaration& declaration) {
  const std::optional<Attribute> attribute = syntax.attribute(declaration.head(), "host_name");
  if (!attribute) return std::nullopt;
  std::string name;
  for (const Token& token : syntax[attribute->arguments]) {
    if (token.kind != TokenKind::literal) fail_at(token.location, "host_name takes a string");
    name += unquote(token.text);
  }
  return name;
}

Entry make_entry(const Syntax& syntax, const Declaration& definition,
                 const Declaration& declaration) {
  const size_t next = declaration.name_token + 1;
  const TokenSpan arguments = syntax[{
      next, syntax[next] == "<" ? syntax.after_with_angles(next, declaration.whole.end) : next}];
  return {host_name(syntax, declaration).value_or(definition.qualified_name() + spell(arguments)),
          &definition,
          &declaration,
          {arguments.begin(), arguments.end()}};
}

size_t count_parameters(const Syntax& syntax, const Declaration& function) {
  return syntax.split_at_commas(function.parameters.value_or(Range{})).size();
}

// Of templates that share a name, the likeliest: in the namespace meant, with as many parameters.
const Declaration* instantiated(const Syntax& syntax, const Declaration& instantiation,
                                const std::vector<const Declaration*>& templates) {
  const size_t name = instantiation.name_token;
  const auto likeness = [&](const Declaration* each) {
    const bool is_in_namespace =
        syntax[name - 1] == "::" && !each->namespaces.empty()
            ? syntax[name - 2] == each->namespaces.back()
            : syntax[name - 1] != "::" && each->namespaces == instantiation.namespaces;
    return std::pair(is_in_namespace,
                     count_parameters(syntax, *each) == count_parameters(syntax, instantiation));
  };
  return *std::ranges::max_element(templates, {}, likeness);
}

bool is_named(const Entry& entry, const std::string& name) {
  return entry.name == name || entry.name.ends_with("::" + name);
}

[[noreturn]] void fail_unknown(const std::vector<Entry>& entries, const std::string& name) {
  std::string known =
      joined(std::span(entries).first(std::min(entries.size(), max_listed_names)),
             [](const Entry& each) { return each.name + (each.is_generic() ? "<...>" : ""); });
  if (entries.size() > max_listed_names)
    known += text(" and ", entries.size() - max_listed_names, " more");
  fail(ErrorKind::compile, "the source has no kernel '", name, "'; it has ",
       known.empty() ? "none" : known);
}

// They go into the source, so they must be template arguments and nothing more.
Tokens checked_arguments(const std::string& name, size_t open) {
  const Location location = {intern_file_name("<kernel name>"), 1};
  const Syntax syntax(tokenize("name" + name.substr(open), location));
  const bool has_code = std::ranges::any_of(syntax[{0, syntax.size()}], [](const Token& token) {
    return token.kind == TokenKind::stray || token.is_any({";", "{", "#", "##"});
  });
  if (has_code || syntax.size() < 3 || syntax.after_with_angles(1, syntax.size()) != syntax.size())
    fail(ErrorKind::compile, "'", name, "' is not of the form name<arguments>");
  const TokenSpan arguments = syntax[{1, syntax.size()}];
  return {arguments.begin(), arguments.end()};
}

}  // namespace

Names Entry::names() const {
  Names all = {definition->name};
  add_names(all, template_arguments);
  return all;
}

bool is_stage_function(const Syntax& syntax, const Declaration& declaration) {
  return is_marked(syntax, declaration, "kernel") || is_marked(syntax, declaration, "vertex") ||
         is_marked(syntax, declaration, "fragment");
}

std::vector<Entry> find_entries(const Unit& unit) {
  const Syntax& syntax = unit.syntax;
  std::vector<Entry> entries;
  std::map<std::string, std::vector<const Declaration*>> templates;
  for (const Declaration& declaration : unit.declarations) {
    if (declaration.owner || declaration.name.empty()) continue;
    if (declaration.defines_function() && is_marked(syntax, declaration, "kernel")) {
      entries.push_back(make_entry(syntax, declaration, declaration));
      if (entries.back().is_generic()) templates[declaration.name].push_back(&declaration);
    }
  }
  for (const Declaration& declaration : unit.declarations) {
    const auto found = templates.find(declaration.name);
    if (!declaration.is_instantiation || found == templates.end()) continue;
    entries.push_back(
        make_entry(syntax, *instantiated(syntax, declaration, found->second), declaration));
  }
  return entries;
}

Entry select_entry(const Unit& unit, const std::string& name) {
  const std::vector<Entry> entries = find_entries(unit);
  for (const Entry& entry : entries) {
    if (entry.name == name && !entry.is_generic()) return entry;
  }
  const size_t open = name.find('<');
  const std::string base = name.substr(0, open);
  std::vector<Entry> matches;
  for (const Entry& entry : entries) {
    if (is_named(entry, entry.is_generic() ? base : name)) matches.push_back(entry);
  }
  if (std::ranges::count(matches, base, &Entry::name) > 0)
    std::erase_if(matches, [&](const Entry& entry) { return entry.name != base; });
  if (matches.empty()) fail_unknown(entries, name);

  Entry& entry = matches.front();
  const Location& location = unit.syntax[entry.definition->name_token].location;
  if (matches.size() > 1) {
    fail_at(location, "'", name, "' may mean this kernel or the one at ",
            unit.syntax[matches[1].definition->name_token].location,
            "; give its namespace, or a host_name");
  }
  if (!entry.is_generic()) return entry;
  if (open == std::string::npos) {
    fail_at(location, "the kernel '", name, "' is a template; ask for '", name,
            "<arguments>', or for an instantiation's host_name");
  }
  entry.template_arguments = checked_arguments(name, open);
  entry.name += spell(entry.template_arguments);
  return entry;
}

}  // namespace tinsmith::msl
