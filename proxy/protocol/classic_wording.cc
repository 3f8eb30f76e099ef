#include "proxy/protocol/classic_wording.h"

#include "proxy/protocol/cas.h"
#include "proxy/protocol/own_commands.h"

namespace ketamux::protocol {
namespace {

bool has_only_flags(const Command& meta, std::string_view letters) {
  const Tokens tokens(meta.line);
  for (size_t i = 2; i < tokens.size(); ++i) {
    if (letters.find(tokens[i][0]) == std::string_view::npos) return false;
  }
  return true;
}

std::string_view classic_verb(std::string_view mode) {
  if (mode == "E") return "add";
  if (mode == "A") return "append";
  if (mode == "P") return "prepend";
  return mode == "R" ? "replace" : "set";
}

bool reword_store(const Command& command, Line& line) {
  const std::string_view verb = classic_verb(flag_in(command, 'M').value_or(""));
  const auto token = verb == "add" ? std::nullopt : flag_in(command, 'C');  // memcached's add ignores it too
  const bool extends = verb == "append" || verb == "prepend";
  if (flag_in(command, 'E') || (extends && flag_in(command, 'N')) || (token && (extends || flag_in(command, 'I'))))
    return false;
  line << (token ? "cas" : verb) << ' ' << command.key << ' ' << flag_in(command, 'F').value_or("0") << ' '
       << flag_in(command, 'T').value_or("0") << ' ' << Tokens(command.line)[2];
  if (token) line << ' ' << *token;
  return true;
}

bool reword_lookup(const Command& command, bool has_gat, Line& line) {
  const auto time = flag_in(command, 'T');
  if (!has_only_flags(command, time && !has_gat ? "bcfkT" : "bcfksuvT")) return false;
  if (!time) {
    line << "gets " << command.key;
  } else if (has_gat) {
    line << "gats " << *time << ' ' << command.key;
  } else {
    line << "touch " << command.key << ' ' << *time;
  }
  return true;
}

bool reword_count(const Command& command, Line& line) {
  const std::string_view mode = flag_in(command, 'M').value_or("");
  line << (mode == "D" || mode == "-" ? "decr " : "incr ") << command.key << ' ' << flag_in(command, 'D').value_or("1");
  return has_only_flags(command, "bckvDJMN");
}

std::string_view first_count(const Command& meta) { return flag_in(meta, 'J').value_or("0"); }

std::string reply_with_count(const Command& meta, std::string_view count) {
  if (!flag_in(meta, 'v')) return "HD\r\n";
  return "VA " + std::to_string(count.size()).append(kCrlf).append(count).append(kCrlf);
}

// The CAS is always shown, since the proxy may need it for itself.
std::string reply_with_item(const Command& meta, const Reply& hit) {
  const Tokens fields(hit.line);
  const std::string_view size = fields[3];
  const bool has_value = flag_in(meta, 'v').has_value();
  Line line;
  has_value ? line << "VA " << size : line << "HD";
  const Tokens flags(meta.line);
  for (size_t i = 2; i < flags.size(); ++i) {
    if (flags[i] == "f") line << " f" << hit.client_flags();
    if (flags[i] == "s") line << " s" << size;
    if (flags[i] == "c") line << " c" << hit.cas();
  }
  if (!flag_in(meta, 'c')) line << " c" << hit.cas();
  return std::string((line << kCrlf).view()).append(has_value ? hit.body : "");
}

}  // namespace

bool write_as_classic(const Command& meta, bool has_gat, Line& line) {
  switch (meta.verb) {
    case Verb::ms: return reword_store(meta, line);
    case Verb::mg: return reword_lookup(meta, has_gat, line);
    case Verb::ma: return reword_count(meta, line);
    case Verb::me: line << "gets " << meta.key; return true;
    default: delete_command(meta.key, line); return meta.effect == Effect::overwrites;
  }
}

bool creates_counter(const Command& meta) { return meta.verb == Verb::ma && flag_in(meta, 'N'); }

void write_counter_creation(const Command& meta, Line& line) {
  line.clear() << "add " << meta.key << " 0 " << flag_in(meta, 'N').value_or("0") << ' ' << first_count(meta).size()
               << kCrlf << first_count(meta);
}

std::string meta_reply_for(const Command& meta, const Reply& classic) {
  const Verb verb = meta.verb;
  const auto only_if = [](bool fits, const char* reply) { return fits ? reply : ""; };
  const bool touches = verb == Verb::mg && flag_in(meta, 'T');
  switch (classic.code) {
    case Code::value: return verb == Verb::mg && classic.key == meta.key ? reply_with_item(meta, classic) : "";
    case Code::number: return verb == Verb::ma ? reply_with_count(meta, classic.line) : "";
    case Code::stored:
      return creates_counter(meta) ? reply_with_count(meta, first_count(meta)) : only_if(verb == Verb::ms, "HD\r\n");
    case Code::end: return only_if(verb == Verb::mg || verb == Verb::me, "EN\r\n");
    case Code::touched: return only_if(touches, "HD\r\n");
    case Code::deleted: return only_if(verb == Verb::md, "HD\r\n");
    case Code::not_stored: return only_if(verb == Verb::ms || creates_counter(meta), "NS\r\n");
    case Code::exists: return only_if(verb == Verb::ms, "EX\r\n");
    case Code::not_found: return touches ? "EN\r\n" : only_if(verb != Verb::mg && verb != Verb::me, "NF\r\n");
    default: return "";
  }
}

}  // namespace ketamux::protocol
