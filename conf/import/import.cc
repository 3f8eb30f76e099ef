#include "conf/import/import.h"

#include <algorithm>

#include "conf/import/json.h"
#include "conf/import/mcrouter.h"
#include "conf/import/mcrouter_macros.h"
#include "conf/import/twemproxy.h"
#include "conf/raw_text.h"

namespace ketamux::conf {
namespace {

// By the text alone, so that broken JSON gets a message about JSON.
bool may_be_mcrouters(const std::string& text) {
  const size_t start = text.find_first_not_of(" \t\r\n");
  if (start == std::string::npos || (text[start] != '{' && text[start] != '/')) return false;
  const auto has = [&](const char* key) { return text.find(key) != std::string::npos; };
  return has("\"pools\"") || has("\"route\"") || has("\"routes\"") || has("\"macros\"");
}

bool a_pool_has(const Node& root, std::string_view key) {
  const Node* const pools = member(root, "pools");
  return pools != nullptr &&
         std::ranges::any_of(pools->entries, [&](const Entry& pool) { return member(*pool.value, key) != nullptr; });
}

// Our own config may be JSON too, and has `pools` and `routes` as well.
bool is_our_own(const Node& root) { return member(root, "backends") != nullptr || a_pool_has(root, "backends"); }

// Blanks all but the value of mcrouter's reply to `get __mcrouter__.NAME`, so that lines keep their numbers. Gives
// NAME, or nothing if the text is no such reply.
std::string unwrap_reply(std::string& text) {
  constexpr std::string_view kOpening = "VALUE __mcrouter__.";
  const size_t start = text.find(kOpening);
  if (start == std::string::npos || start > text.find('{') || (start != 0 && text[start - 1] != '\n')) return "";
  const size_t name = start + kOpening.size();
  std::string asked = text.substr(name, text.find_first_of(" \r\n", name) - name);
  const size_t value = std::min(text.find('\n', start), text.size());
  text.resize(std::min(text.find("\nEND", value), text.size()));
  std::replace_if(
      text.begin(), text.begin() + static_cast<ptrdiff_t>(value), [](char c) { return c != '\n'; }, ' ');
  return asked;
}

}  // namespace

Imported import_text(const std::string& bytes, const mcrouter::CommandLine& flags,
                     const std::filesystem::path& folder) {
  std::string text = to_utf8(bytes);
  const std::string asked = unwrap_reply(text);
  if (asked.empty() && !may_be_mcrouters(text)) {
    if (flags.is_given()) throw Mistake({}, "--flags is mcrouter's command line, and this is no mcrouter file");
    return import_twemproxy(parse_document(text, KeyRule::as_written));
  }
  JsonPtr root = parse_json(text);
  if (is_our_own(to_node(*root))) throw Mistake(root->place, "this is a ketamux config already");
  mcrouter::Notes notes;
  if (asked != "preprocessed_config") root = mcrouter::expand_macros(*root, flags, folder, notes);
  return mcrouter::convert(to_node(*root), flags, notes);
}

void refuse_mcrouter_file(const std::string& bytes) {
  // A running proxy is not to spend tens of megabytes on a hint.
  if (bytes.size() > size_t{256} << 10) return;
  NodePtr root;
  try {
    const std::string text = to_utf8(bytes);
    if (!may_be_mcrouters(text)) return;
    root = std::make_shared<Node>(to_node(*parse_json(text)));
  } catch (const Mistake&) {
    return;
  }
  if (!is_our_own(*root) &&
      (a_pool_has(*root, "servers") || member(*root, "route") != nullptr || member(*root, "macros") != nullptr))
    throw Mistake(root->place, "this looks like an mcrouter file; 'ketamux import' converts it");
}

}  // namespace ketamux::conf
