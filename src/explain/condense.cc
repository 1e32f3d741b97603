// Shortens a dataflow graph until a person can take it in.

#include <algorithm>
#include <tuple>

#include "explain/dataflow.h"

namespace stridewise::explain {
namespace {

// A transformer's layer is a few dozen steps.
constexpr int64_t longest_period = 96;

bool look_alike(const Vertex& first, const Vertex& second) {
  const auto looks = [](const Vertex& vertex) {
    return std::tie(vertex.operations, vertex.is_nested, vertex.operators, vertex.result);
  };
  return first.steps && second.steps && looks(first) == looks(second);
}

// The repetition from `start` on that hides the most vertices. It may be one vertex, once.
Repeat best_repeat(const std::vector<Vertex>& vertices, int64_t start) {
  Repeat best = {{start, start}, 1};
  int64_t most_hidden = 0;
  for (int64_t period = 1; period <= longest_period; ++period) {
    int64_t end = start + period;
    while (end < std::ssize(vertices) && look_alike(vertices[end], vertices[end - period])) {
      ++end;
    }
    const int64_t times = (end - start) / period;
    if ((times - 1) * period > most_hidden) {
      most_hidden = (times - 1) * period;
      best = {{start, start + period - 1}, times};
    }
  }
  return best;
}

void renumber_sources(std::vector<Vertex>& vertices, const std::vector<int64_t>& new_index) {
  for (int64_t index = 0; index < std::ssize(vertices); ++index) {
    std::set<int64_t> sources;
    for (const int64_t source : vertices[index].sources) {
      sources.insert(new_index[source]);
    }
    sources.erase(index);
    vertices[index].sources = std::move(sources);
  }
}

// The first round of each repeat stays. It takes on the work of the others, and whatever they read
// from before the repeat.
Dataflow with_repeats_folded(const std::vector<Vertex>& vertices) {
  Dataflow folded;
  std::vector<int64_t> new_index;
  while (new_index.size() < vertices.size()) {
    const auto [round, times] = best_repeat(vertices, std::ssize(new_index));
    const int64_t first = std::ssize(folded.vertices);
    const int64_t period = round.last - round.first + 1;

    for (int64_t index = 0; index < times * period; ++index) {
      const Vertex& vertex = vertices[round.first + index];
      new_index.push_back(first + index % period);
      if (index < period) {
        folded.vertices.push_back(vertex);
        continue;
      }
      Vertex& kept = folded.vertices[new_index.back()];
      kept.operations += vertex.operations;
      kept.bytes += vertex.bytes;
      kept.sources.insert(vertex.sources.begin(), vertex.sources.lower_bound(round.first));
    }
    if (times > 1) {
      folded.repeats.push_back({{first, first + period - 1}, times});
    }
  }
  renumber_sources(folded.vertices, new_index);
  return folded;
}

// Arithmetic and traffic count alike, and a little is added so that no vertex is free.
std::vector<double> weights_of(const std::vector<Vertex>& vertices) {
  double operations = 1;
  double bytes = 1;
  for (const Vertex& vertex : vertices) {
    operations += vertex.operations;
    bytes += vertex.bytes;
  }

  std::vector<double> weights;
  weights.reserve(vertices.size());
  for (const Vertex& vertex : vertices) {
    weights.push_back(vertex.operations / operations + vertex.bytes / bytes +
                      0.1 / static_cast<double>(vertices.size()));
  }
  return weights;
}

bool is_port(const Vertex& vertex) {
  return vertex.kind == Vertex::Kind::input || vertex.kind == Vertex::Kind::output;
}

// The group of each vertex, where a group is neighbours that weigh `limit` at most.
std::vector<int64_t> group_up(const Dataflow& flow, const std::vector<double>& weights,
                              double limit) {
  std::set<int64_t> borders;
  for (const Repeat& repeat : flow.repeats) {
    borders.insert({repeat.vertices.first, repeat.vertices.last + 1});
  }

  std::vector<int64_t> groups = {0};
  double load = weights[0];
  for (int64_t index = 1; index < std::ssize(weights); ++index) {
    const Vertex& before = flow.vertices[index - 1];
    const Vertex& vertex = flow.vertices[index];
    const bool joins = load + weights[index] <= limit && !borders.contains(index) &&
                       (before.kind == vertex.kind || !(is_port(before) || is_port(vertex)));
    load = weights[index] + (joins ? load : 0);
    groups.push_back(groups.back() + (joins ? 0 : 1));
  }
  return groups;
}

// A group takes the looks of its heaviest member, but never hides that some work is unknown.
Vertex merged_vertex(std::span<const Vertex> members, std::span<const double> weights) {
  Vertex whole = members[std::ranges::max_element(weights) - weights.begin()];
  whole.count = std::ssize(members);
  whole.operations = whole.bytes = 0;
  whole.steps.reset();
  for (const Vertex& member : members) {
    whole.operations += member.operations;
    whole.bytes += member.bytes;
    whole.sources.insert(member.sources.begin(), member.sources.end());
    if (member.kind == Vertex::Kind::unplanned) {
      whole.kind = member.kind;
    }
    if (member.steps) {
      whole.steps = Interval{whole.steps.value_or(*member.steps).first, member.steps->last};
    }
  }
  return whole;
}

Dataflow with_light_vertices_merged(Dataflow flow, int64_t most) {
  const std::vector<double> weights = weights_of(flow.vertices);
  constexpr double all_weights = 2.1;
  double limit = std::ranges::min(weights);
  std::vector<int64_t> groups = group_up(flow, weights, limit);
  while (groups.back() >= most && limit < all_weights) {
    limit *= 1.1;
    groups = group_up(flow, weights, limit);
  }

  Dataflow merged = {.vertices = {}, .repeats = flow.repeats};
  for (auto first = groups.begin(); first != groups.end();) {
    const auto end = std::upper_bound(first, groups.end(), *first);
    const int64_t start = first - groups.begin();
    merged.vertices.push_back(merged_vertex(std::span(flow.vertices).subspan(start, end - first),
                                            std::span(weights).subspan(start, end - first)));
    first = end;
  }
  for (Repeat& repeat : merged.repeats) {
    repeat.vertices = {groups[repeat.vertices.first], groups[repeat.vertices.last]};
  }
  renumber_sources(merged.vertices, groups);
  return merged;
}

}  // namespace

Dataflow condensed(Dataflow flow, int64_t most) {
  if (std::ssize(flow.vertices) <= most) {
    return flow;
  }

  // Nothing merges across the ends of a repeat, so a great many of them would defeat merging.
  Dataflow folded = with_repeats_folded(flow.vertices);
  if (std::ssize(folded.repeats) <= most / 3) {
    flow = std::move(folded);
  }
  return std::ssize(flow.vertices) <= most ? flow : with_light_vertices_merged(flow, most);
}

}  // namespace stridewise::explain
