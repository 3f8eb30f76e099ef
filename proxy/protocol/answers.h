// Reply lines that the proxy gives in memcached's own words.
#pragma once

#include <string_view>

namespace ketamux::protocol {

// Clients choose their behaviour by the number, and libmemcached rejects a version that does not start with one.
constexpr std::string_view kWireVersion = "1.6.18-ketamux";

namespace answer {

constexpr std::string_view kOk = "OK\r\n";
constexpr std::string_view kEnd = "END\r\n";
constexpr std::string_view kVersion = "VERSION 1.6.18-ketamux\r\n";
constexpr std::string_view kError = "ERROR\r\n";
constexpr std::string_view kBadFormat = "CLIENT_ERROR bad command line format\r\n";
constexpr std::string_view kBadExptime = "CLIENT_ERROR invalid exptime argument\r\n";
constexpr std::string_view kBadChunk = "CLIENT_ERROR bad data chunk\r\n";
constexpr std::string_view kTooLarge = "SERVER_ERROR object too large for cache\r\n";
constexpr std::string_view kFlushRefused = "CLIENT_ERROR flush_all not allowed\r\n";
constexpr std::string_view kLineTooLong = "CLIENT_ERROR line too long\r\n";
constexpr std::string_view kTooManyClients = "ERROR Too many open connections\r\n";

static_assert(kVersion.find(kWireVersion) != std::string_view::npos);

}  // namespace answer
}  // namespace ketamux::protocol
