// The model memcached's meta commands, in the dialect of its release.
#include "tests/simulation/model_memcached.h"

namespace ketamux::simulation {
namespace {

void require_modelled(Words flags, std::string_view letters) {
  for (const std::string_view flag : flags) {
    require(letters.find(flag[0]) != std::string_view::npos, "a backend got the flag {}, which is not modelled", flag);
  }
}

std::string_view verb_for_mode(std::string_view mode) {
  if (mode == "E") return "add";
  if (mode == "A") return "append";
  if (mode == "P") return "prepend";
  return mode == "R" ? "replace" : "set";
}

}  // namespace

void ModelMemcached::run_meta(Words words, std::string_view body, ByteQueue& reply) {
  const std::string_view verb = words[0];
  if (verb == "mn") return reply.append("MN\r\n");
  require(words.size() > 1, "a backend got {} without a key", verb);
  const bool is_first_dialect = personality_.has_first_meta_dialect();
  const Words flags = words.subspan(verb == "ms" && !is_first_dialect ? 3 : 2);
  require(!is_first_dialect || !flag_in(flags, 'b'), "misread: memcached 1.6.{} has no base64 keys",
          personality_.release);
  if (verb == "mg") return meta_get(words[1], flags, reply);
  if (verb == "ms") return meta_set(words[1], flags, body, reply);
  if (verb == "md") return meta_delete(words[1], flags, reply);
  if (verb == "ma") return meta_arithmetic(words[1], flags, reply);
  require(verb == "me", "a backend got this {}, which is not modelled", verb);
  meta_debug(words[1], reply);
}

void ModelMemcached::meta_get(std::string_view key, Words flags, ByteQueue& reply) {
  require_modelled(flags, "vftcuskTONR");
  Item* item = items_.find(key);
  const auto vivifies = item == nullptr ? flag_in(flags, 'N') : std::nullopt;
  if (vivifies) {
    items_.put(key, {.expires = items_.expiry_for(number_in<int64_t>(*vivifies))});
    item = items_.find(key);
  }
  if (item == nullptr)
    return end_meta_line(key, personality_.has_old_meta_replies() ? Words() : flags, item, reply << "EN");
  if (const auto exptime = flag_in(flags, 'T')) item->expires = items_.expiry_for(number_in<int64_t>(*exptime));
  const auto soon = flag_in(flags, 'R');
  const bool ends_soon = soon && item->expires != 0 && items_.seconds_left(*item) < number_in<int64_t>(*soon);
  const bool wins = !item->is_being_recached && (vivifies || item->is_stale || ends_soon);
  const std::string recache =
      std::string(item->is_being_recached ? " Z" : "") + (item->is_stale ? " X" : "") + (wins ? " W" : "");
  item->is_being_recached = item->is_being_recached || wins;
  if (!flag_in(flags, 'v')) return end_meta_line(key, flags, item, reply << success_code(), recache);
  end_meta_line(key, flags, item, reply << "VA " << item->value.size(), recache);
  reply << item->value << "\r\n";
  items_.note_read(key, *item);
}

void ModelMemcached::meta_set(std::string_view key, Words flags, std::string_view body, ByteQueue& reply) {
  const bool is_first_dialect = personality_.has_first_meta_dialect();
  require_modelled(flags, is_first_dialect ? "SFTCMkO" : "FTCMckO");
  const auto token = flag_in(flags, 'C');
  const std::string_view verb = verb_for_mode(flag_in(flags, 'M').value_or("S"));
  const bool becomes_cas = token && (verb == "set" || verb == "replace");
  const Outcome outcome = store(becomes_cas ? "cas" : verb, key,
                                {std::string(body), number_in<uint32_t>(flag_in(flags, 'F').value_or("0")),
                                 items_.expiry_for(number_in<int64_t>(flag_in(flags, 'T').value_or("0")))},
                                token ? std::optional(number_in(*token)) : std::nullopt);
  if (outcome == Outcome::no_room) {
    items_.erase(key);  // in every mode, unlike the classic commands
    return reply.append(kNoRoom);
  }
  const std::array<std::string_view, 4> codes{success_code(), "NS", "EX", "NF"};
  reply << codes[static_cast<size_t>(outcome)] << (is_first_dialect ? " " : "");
  const Item none;
  const Item* const stored = outcome == Outcome::stored ? items_.find(key) : nullptr;
  end_meta_line(key, flags, stored != nullptr ? stored : &none, reply);
}

void ModelMemcached::meta_delete(std::string_view key, Words flags, ByteQueue& reply) {
  require_modelled(flags, "CITkO");
  const auto token = flag_in(flags, 'C');
  require(token.value_or("0") == "0" || !personality_.md_compares_with_zero(),
          "misread: memcached 1.6.{} compares an md's item with zero, not with C", personality_.release);
  Item* const item = items_.find(key);
  if (item == nullptr) {
    reply << "NF";
  } else if (token && number_in(*token) != item->cas) {
    reply << "EX";
  } else if (flag_in(flags, 'I')) {
    if (const auto exptime = flag_in(flags, 'T')) item->expires = items_.expiry_for(number_in<int64_t>(*exptime));
    item->is_stale = true;
    item->is_being_recached = false;
    items_.renumber(key, *item);
    reply << success_code();
  } else {
    items_.erase(key);
    reply << success_code();
  }
  end_meta_line(key, flags, nullptr, reply << (personality_.has_old_meta_replies() ? " " : ""));
}

void ModelMemcached::meta_arithmetic(std::string_view key, Words flags, ByteQueue& reply) {
  require_modelled(flags, "vtckDO");
  Item* const item = items_.find(key);
  if (item == nullptr)
    return end_meta_line(key, flags, item, reply << (personality_.has_old_meta_replies() ? "NF " : "NF"));
  const auto number = increment(key, *item, number_in(flag_in(flags, 'D').value_or("1")));
  if (!number) return reply.append(kNotANumber);
  if (!flag_in(flags, 'v')) return end_meta_line(key, flags, item, reply << success_code());
  const std::string digits = std::to_string(*number);
  end_meta_line(key, flags, item, reply << "VA " << digits.size());
  reply << digits << "\r\n";
}

void ModelMemcached::meta_debug(std::string_view key, ByteQueue& reply) {
  const Item* const item = items_.find(key);
  if (item == nullptr) return reply.append("EN\r\n");
  const int64_t left = items_.seconds_left(*item);
  const bool is_negated = personality_.release < 24 && left > 0;
  reply << "ME " << key << " exp=" << (is_negated ? -left : left) << " la=0 cas=" << item->cas
        << " fetch=no cls=1 size=" << item->value.size() + key.size() + 63 << "\r\n";
}

void ModelMemcached::end_meta_line(std::string_view key, Words flags, const Item* item, ByteQueue& reply,
                                   std::string_view last_flags) const {
  for (const std::string_view flag : flags) {
    if (flag[0] == 'O') reply << " " << flag;
    if (flag[0] == 'k') reply << " k" << key;
    if (item == nullptr) continue;
    if (flag[0] == 'f') reply << " f" << item->flags;
    if (flag[0] == 't') reply << " t" << items_.seconds_left(*item);
    if (flag[0] == 'c') reply << " c" << item->cas;
    if (flag[0] == 's') reply << " s" << item->value.size();
  }
  reply << last_flags << "\r\n";
}

}  // namespace ketamux::simulation
