#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <map>

#include "conf/values.h"
#include "proxy/app/admin/documents.h"
#include "proxy/control/announcements.h"

namespace ketamux::admin {
namespace {

using control::State;
using prometheus::ClientMetric;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

// A label can escape no control character but a line feed.
std::string as_label(std::string_view bytes) {
  return conf::has_control_bytes(bytes) ? log::printable(bytes) : as_text(bytes);
}

Labels with(Labels labels, const char* name, std::string_view value) {
  labels.push_back({name, std::string(value)});
  return labels;
}

class Families {
 public:
  ClientMetric& add(const std::string& name, std::string_view help, MetricType type, Labels labels) {
    if (++samples_ % kMostUnwritten == 0) write_out();
    const auto [place, is_new] = places_.emplace(name, families_.size());
    if (is_new) families_.push_back({"ketamux_" + name, std::string(help), type, {}});
    ClientMetric& metric = families_[place->second].metric.emplace_back();
    metric.label = std::move(labels);
    return metric;
  }

  void add(const std::string& prefix, const Figure& figure, Labels labels) {
    const auto& [name, help, is_gauge] = figure.description;
    const std::string full_name = prefix + std::string(name) + (is_gauge ? "" : "_total");
    ClientMetric& metric = add(full_name, help, is_gauge ? MetricType::Gauge : MetricType::Counter, std::move(labels));
    metric.gauge.value = metric.counter.value = figure.value;
  }

  // One family for all of `figures`, whose names become the values of `label`. Its help says what each means.
  void add_by(const char* label, stats::Description family, const std::vector<Figure>& figures, const Labels& labels) {
    std::string help(family.help);
    if (!places_.contains(std::string(family.name) + "_total")) {
      for (const auto& [description, value] : figures) {
        if (!description.help.empty()) help += fmt::format(" | {}: {}", description.name, description.help);
      }
    }
    family.help = help;
    for (const auto& [description, value] : figures) add("", {family, value}, with(labels, label, description.name));
  }

  std::string text() {
    write_out();
    std::string all;
    size_t size = 0;
    for (const std::string& each : texts_) size += each.size();
    all.reserve(size);
    for (const std::string& each : texts_) all += each;
    return all;
  }

 private:
  // A sample takes several times the memory of its line.
  static constexpr size_t kMostUnwritten = 2000;

  void write_out() {
    texts_.resize(families_.size());
    for (size_t i = 0; i < families_.size(); ++i) {
      const std::string lines = prometheus::TextSerializer().Serialize({families_[i]});
      size_t start = 0;
      while (!texts_[i].empty() && lines[start] == '#') start = lines.find('\n', start) + 1;
      texts_[i].append(lines, start);
      families_[i].metric.clear();
    }
  }

  size_t samples_ = 0;
  std::vector<std::string> texts_;  // of each family
  std::vector<prometheus::MetricFamily> families_;
  std::map<std::string, size_t> places_;
};

// Each is a series for every backend, so there are few. The serializer adds the bucket without a bound.
bool is_exported_bound(uint64_t microseconds) {
  return std::has_single_bit(microseconds) && microseconds >= 64 && microseconds <= 64 << 16;
}

void add_backend(const BackendFigures& backend, const Labels& labels, Families& families) {
  for (const Figure& figure : backend.figures) families.add("backend_", figure, labels);
  families.add_by("cause", {"backend_failures", "Requests that got no reply from it, by cause"}, backend.failures,
                  labels);
  families.add_by("kind", {"backend_refusals", "Its own error replies, by kind"}, backend.refusals, labels);
  for (const Figure& figure : backend.own_figures) families.add("backend_server_", figure, labels);
  families.add("backend_",
               {{"fallbacks", "Features that it lacks, and the proxy works around; /stats names them", true},
                static_cast<double>(backend.fallbacks.size())},
               labels);
  for (const State state : {State::up, State::down, State::recovering, State::drained}) {
    families.add(
        "backend_",
        {{"state", "1 for its state: up, down, recovering or drained", true}, state == backend.state ? 1.0 : 0.0},
        with(labels, "state", control::name_of(state)));
  }
  auto& histogram =
      families
          .add("backend_latency_seconds", "Time from reading a client's request to reading this backend's reply",
               MetricType::Histogram, labels)
          .histogram;
  histogram.sample_sum = backend.latency_sum_seconds;
  for (size_t i = 0; i < stats::kLatencyBuckets; ++i) {
    histogram.sample_count += backend.latency[i];
    if (is_exported_bound(stats::upper_bound_microseconds(i)))
      histogram.bucket.push_back({histogram.sample_count, stats::upper_bound_seconds(i)});
  }
}

void add_prefix(const stats::Prefixes::Totals& totals, const Labels& labels, Families& families) {
  const auto add = [&](std::string_view name, std::string_view help, auto value) {
    families.add("prefix_", {{name, help}, static_cast<double>(value)}, labels);
  };
  add("requests", "Requests for keys with the prefix", totals.requests);
  add("hits", "Reads that got a value", totals.hits);
  add("misses", "Reads that got none", totals.misses);
  add("errors", "Requests that failed or were refused", totals.errors);
  add("bytes", "Bytes of values, stored and read", totals.bytes);
  add("latency_seconds", "The time that its requests took, summed", totals.seconds);
}

Families families_of(const Figures& figures) {
  Families families;
  families.add("", {{"build_info", "Always 1; the label has the release", true}, 1},
               with({}, "version", stats::kRelease));
  for (const Figure& figure : figures.proxy) families.add("", figure, {});
  families.add_by("command", {"commands", "Commands from clients, by name"}, figures.commands, {});
  families.add_by("cause", {"misses", "Reads that got no value, by cause"}, figures.misses, {});
  for (const auto& [name, own] : figures.users) {
    for (const Figure& figure : own) families.add("user_", figure, with({}, "user", as_label(name)));
  }
  for (const PoolFigures& pool : figures.pools) {
    const Labels labels = with({}, "pool", as_text(pool.name));
    for (const Figure& figure : pool.figures) families.add("pool_", figure, labels);
    for (const Figure& figure : pool.mirror_figures)
      families.add("mirror_", figure, with(labels, "mirror", as_text(pool.mirror)));
    for (const BackendFigures& backend : pool.backends)
      add_backend(backend, with(labels, "backend", as_text(backend.name)), families);
  }
  return families;
}

}  // namespace

std::string metrics_text(const Figures& figures) { return families_of(figures).text(); }

// Two prefixes that are not UTF-8 could read alike, and a scraper refuses a series that comes twice.
std::string metrics_text_with_prefixes(const Figures& figures) {
  std::map<std::string, stats::Prefixes::Totals> by_label;
  for (const stats::Prefixes::Row& row : figures.prefixes) by_label[as_label(row.prefix)].add(row.totals);
  Families families = families_of(figures);
  for (const auto& [label, totals] : by_label) add_prefix(totals, with({}, "prefix", label), families);
  return families.text();
}

}  // namespace ketamux::admin
