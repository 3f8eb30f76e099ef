#include "conf/document.h"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <istream>
#include <map>

#include "conf/raw_text.h"
#include "conf/read_ahead.h"
#include "conf/values.h"

namespace ketamux::conf {
namespace {

constexpr size_t kMaxDepth = 32;
constexpr size_t kMaxNodes = 64'000;  // with every alias written out
// What follows this on its line cannot be a key. So a file of JSON is not scanned whole before its first value.
constexpr std::string_view kDocumentStart = "--- ";

// The file's text, and what the parser is given of it.
class YamlSource {
 public:
  explicit YamlSource(const std::string& yaml)
      : text(yaml), input(yaml.starts_with('{') ? std::string(kDocumentStart) + yaml : yaml) {}

  [[nodiscard]] size_t offset_of(const YAML::Mark& mark) const { return std::max(mark.pos - added(), 0); }
  [[nodiscard]] Place place_of(const YAML::Mark& mark) const {
    return {std::max(mark.line, 0) + 1, std::max(mark.column - (mark.line == 0 ? added() : 0), 0) + 1};
  }
  // Call it before believing what the parser says.
  void refuse_if_cut_short(const YAML::Mark& mark) const {
    if (!input.is_cut_short()) return;
    throw Mistake(place_of(mark),
                  fmt::format("more than {} lines and punctuation marks in one value", ReadAhead::kMostMarks));
  }

  const std::string_view text;
  ReadAhead input;

 private:
  [[nodiscard]] int added() const { return text.starts_with('{') ? static_cast<int>(kDocumentStart.size()) : 0; }
};

// Turns a map's keys and values, which arrive as one list, into entries.
void pair_up(Node& map, KeyRule rule) {
  std::map<std::string, Place> seen;
  std::vector<NodePtr> merged;
  for (size_t i = 0; i + 1 < map.items.size(); i += 2) {
    const Node& key = *map.items[i];
    const NodePtr& value = map.items[i + 1];
    if (key.kind != Node::Kind::scalar) throw Mistake(key.place, "expected a key here");
    const auto [first, is_new] = seen.emplace(lower_case(key.text), key.place);
    if (!is_new && rule == KeyRule::unique) {
      throw Mistake(key.place, fmt::format("duplicate key {}, first on line {}", quote(key.text), first->second.line));
    }
    if (key.text == "<<") {
      merged = value->kind == Node::Kind::list ? value->items : std::vector{value};
    } else {
      map.entries.push_back({first->first, key.place, value, key.text});
    }
  }
  for (const NodePtr& source : merged) {
    if (source->kind != Node::Kind::map) throw Mistake(seen["<<"], "'<<' can only merge keys with their values");
    for (const Entry& entry : source->entries) {
      if (seen.emplace(entry.key, entry.place).second) map.entries.push_back(entry);
    }
  }
  map.items.clear();
}

// Builds from the parser's events, so that a limit stops the work as soon as it is passed.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(YamlSource& source, KeyRule rule) : source_(source), rule_(rule) {}

  NodePtr root = std::make_shared<Node>();

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const bool is_key = rule_ == KeyRule::as_written && awaits_key();
    open(is_key ? Node::Kind::scalar : Node::Kind::null, mark, anchor);
    const std::string_view rest = source_.text.substr(std::min(source_.offset_of(mark), source_.text.size()));
    if (is_key) open_.back().node->text = rest.substr(0, rest.find_first_of(": \n"));
    close();
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    open(Node::Kind::scalar, mark, anchor);
    refuse_open_quotation(source_.text, source_.offset_of(mark));
    open_.back().node->text = value;
    close();
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw Mistake(place_of(mark), "an alias cannot stand inside its own anchor");
    count(found->second.nodes, mark);
    attach(found->second.node);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Node::Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Node::Kind::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override {
    pair_up(*open_.back().node, rule_);
    close();
  }

 private:
  struct Open {
    std::shared_ptr<Node> node;
    YAML::anchor_t anchor;
    size_t nodes_before;
  };
  struct Anchored {
    NodePtr node;
    size_t nodes;
  };

  [[nodiscard]] Place place_of(const YAML::Mark& mark) const { return source_.place_of(mark); }
  [[nodiscard]] bool awaits_key() const {
    return !open_.empty() && open_.back().node->kind == Node::Kind::map && open_.back().node->items.size() % 2 == 0;
  }

  void count(size_t nodes, const YAML::Mark& mark) {
    source_.refuse_if_cut_short(mark);
    source_.input.note_value();
    nodes_ += nodes;
    if (nodes_ > kMaxNodes) {
      throw Mistake(place_of(mark), fmt::format("more than {} values, with aliases expanded", kMaxNodes));
    }
  }

  void open(Node::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (open_.size() == kMaxDepth) throw Mistake(place_of(mark), fmt::format("nested more than {} deep", kMaxDepth));
    open_.push_back({std::make_shared<Node>(Node{kind, place_of(mark), {}, {}, {}}), anchor, nodes_});
    count(1, mark);
  }

  void close() {
    const Open done = std::move(open_.back());
    open_.pop_back();
    if (done.anchor != YAML::NullAnchor) anchors_[done.anchor] = {done.node, nodes_ - done.nodes_before};
    attach(done.node);
  }

  void attach(NodePtr node) {
    if (open_.empty()) {
      root = std::move(node);
    } else {
      open_.back().node->items.push_back(std::move(node));
    }
  }

  YamlSource& source_;
  KeyRule rule_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Anchored> anchors_;
  size_t nodes_ = 0;
};

NodePtr build_tree(const std::string& yaml, KeyRule rule) {
  YamlSource source(yaml);
  std::istream input(&source.input);
  try {
    YAML::Parser parser(input);
    TreeBuilder first(source, rule);
    TreeBuilder second(source, rule);
    parser.HandleNextDocument(first);
    parser.HandleNextDocument(second);
    source.refuse_if_cut_short({});
    if (second.root->kind != Node::Kind::null || parser) {
      throw Mistake(second.root->place, "text after the end of the document; the file must hold exactly one");
    }
    return first.root;
  } catch (const YAML::Exception& error) {
    source.refuse_if_cut_short(error.mark);
    // An open quotation shows as one of these. The parser tells where it starts only if the text ends after a line.
    if (error.msg == YAML::ErrorMsg::DOC_IN_SCALAR) build_tree(yaml.substr(0, source.offset_of(error.mark)), rule);
    if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR && !yaml.ends_with('\n')) build_tree(yaml + '\n', rule);
    if (error.msg == YAML::ErrorMsg::END_OF_MAP || error.msg == YAML::ErrorMsg::END_OF_SEQ)
      refuse_open_quotation(yaml, source.offset_of(error.mark));
    const std::string cause = quote(error.msg);  // it may repeat bytes of the file
    throw Mistake(source.place_of(error.mark), "not valid YAML: " + cause.substr(1, cause.size() - 2));
  }
}

}  // namespace

NodePtr parse_document(const std::string& yaml, KeyRule rule) {
  const std::string text = to_utf8(yaml);
  refuse_odd_spaces(text);
  return build_tree(text, rule);
}

}  // namespace ketamux::conf
