#include "proxy/freshness/trust.h"

namespace ketamux::freshness {

Trust judge(const Evidence& evidence, std::optional<uint64_t> cas, std::optional<MoverTally> tally) {
  using Kind = Journal::Standing::Kind;
  if (evidence.standing.kind == Kind::stale) return Trust::stale;
  if (evidence.standing.kind == Kind::in_doubt) return Trust::in_doubt;

  const Floor& floor = evidence.floor;
  if (!floor) return Trust::whole;
  // An item that has been read already may be the very leftover that was cleared since.
  if (!cas && floor.notes_keys && evidence.cleared_keys->contains(evidence.server, floor, evidence.key))
    return Trust::whole;
  if (floor.cas == Floor::kUnknown) return Trust::leftover;
  if (!cas) return Trust::by_cas;
  if (is_leftover(*cas, floor.cas)) return Trust::leftover;
  if (!floor.may_renumber) return Trust::whole;

  const Renumberings::Verdict verdict = evidence.renumberings.judge(*cas, floor);
  if (!verdict.unless_quiet_since) return verdict.may_be_renumbered ? Trust::leftover : Trust::whole;
  if (!tally) return Trust::by_tally;
  return tally->is_quiet_since(*verdict.unless_quiet_since) ? Trust::whole : Trust::leftover;
}

}  // namespace ketamux::freshness
