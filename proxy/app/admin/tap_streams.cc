#include "proxy/app/admin/tap_streams.h"

#include "conf/values.h"
#include "proxy/app/admin/documents.h"

namespace ketamux::admin {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostStreams = 4;
constexpr size_t kMostUnsentBytes = size_t{256} << 10;
constexpr auto kInterval = 100ms;

// A bare number is seconds. Throws std::invalid_argument.
std::optional<std::chrono::milliseconds> duration_in(const HttpRequest& request, std::string_view name) {
  std::string text = request.parameter(name).value_or("");
  if (text.empty()) return std::nullopt;
  if (text.back() >= '0' && text.back() <= '9') text += 's';
  try {
    return conf::parse_duration(text, 0ms, 24h);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("{}: {}\n", name, error.what()));
  }
}

}  // namespace

TapStreams::TapStreams(net::Loop& loop, stats::Taps& taps, const control::Pools& pools)
    : loop_(loop), taps_(taps), pools_(pools), timer_(loop.make_timer([this] { pass_on(); })) {}

TapStreams::~TapStreams() {
  for (const Stream& stream : streams_) end(stream);
}

void TapStreams::serve(const HttpRequest& request) {
  stats::Taps::Filter filter{request.parameter("prefix").value_or(""), request.parameter("client").value_or("")};
  net::Time ends = net::Time::max();
  try {
    filter.slower_than = duration_in(request, "slower_than").value_or(0ms);
    if (const auto length = duration_in(request, "seconds")) ends = loop_.now() + *length;
  } catch (const std::invalid_argument& error) {
    return request.answer({HTTP_BADREQUEST, error.what()});
  }
  if (request.is_head()) return request.answer({HTTP_OK, "", kLinesType});
  if (streams_.size() == kMostStreams)
    return request.answer({HTTP_SERVUNAVAIL, fmt::format("{} taps are open already; close one\n", kMostStreams)});
  streams_.push_back({request, taps_.open(std::move(filter)), ends});
  request.begin_stream(kLinesType);
  if (streams_.size() == 1) timer_->start(kInterval);
}

void TapStreams::pass_on() {
  std::erase_if(streams_, [this](const Stream& stream) {
    const std::optional<size_t> unsent = stream.request.bytes_unsent();
    const bool is_over = !unsent || loop_.now() >= stream.ends;
    if (unsent && (*unsent < kMostUnsentBytes || is_over))
      stream.request.stream(tap_lines(taps_.take(stream.tap), pools_));
    if (is_over) end(stream);
    return is_over;
  });
  if (!streams_.empty()) timer_->start(kInterval);
}

void TapStreams::end(const Stream& stream) {
  taps_.close(stream.tap);
  stream.request.end_stream();
}

}  // namespace ketamux::admin
