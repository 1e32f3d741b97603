// The vertices run down up to three columns. A line joins neighbours, a longer edge takes a lane to
// the left of its column, and one that would leave its column becomes a note at each end.

#include "explain/network_picture.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/text_table.h"
#include "explain/canvas.h"
#include "explain/steps.h"

namespace stridewise::explain {
namespace {

constexpr int64_t most_vertices = 48;
constexpr int64_t most_columns = 3;
constexpr int64_t most_lanes = 5;
constexpr int64_t line_characters = 34;

// In pixels.
constexpr int64_t text_height = 16;
constexpr int64_t padding_inside = 4;
constexpr int64_t card_width = line_characters * character_width + 2 * padding_inside;
constexpr int64_t card_gap = 14;
constexpr int64_t lane_width = 7;
constexpr int64_t lanes_width = most_lanes * lane_width;
constexpr int64_t bracket_width = 44;
constexpr int64_t column_width = lanes_width + card_width + bracket_width;
constexpr int64_t short_column = 640;
constexpr int64_t arena_height = 96;

constexpr std::string_view ink = R"( fill="#444")";
constexpr std::string_view note_start = R"( font-size="10" fill="#555")";
constexpr std::string_view note_end = R"( font-size="10" fill="#555" text-anchor="end")";
constexpr std::string_view flush_right = R"( text-anchor="end")";

constexpr Style port_card = {"", "#ffffff", ""};
constexpr Style step_card = {"", pale_blue, ""};
constexpr Style nested_card = {"", "#d5efe6", "in an If or a Loop, and counted once"};
constexpr Style unplanned_card = {"", grey,
                                  "has work that only a run can tell, which is not counted"};
constexpr Style operations_bar = {"", orange, "share of all multiplications and additions"};
constexpr Style bytes_bar = {"", orange, "share of all bytes read and written"};
constexpr Style tensor_block = {"", blue, "a tensor in the arena"};
constexpr Style scratch_block = {"", pale_orange, "scratch in the arena"};

std::string clipped(std::string_view text, size_t characters) {
  if (character_count(text) <= characters) {
    return std::string(text);
  }
  size_t end = 0;
  for (size_t kept = 0; kept < characters - 1; kept += starts_character(text[end]) ? 1 : 0) {
    ++end;
  }
  return concatenate(text.substr(0, end), "…");
}

// What a note calls a vertex.
std::string tag_of(const Vertex& vertex) {
  if (!vertex.steps) {
    return vertex.operators.empty() ? vertex.name
                                    : vertex.operators.substr(0, vertex.operators.find(','));
  }
  const auto [first, last] = *vertex.steps;
  return first == last ? concatenate(first) : concatenate(first, "–", last);
}

// On one line, or on two that break between operators.
std::vector<std::string> heading_of(const Vertex& vertex) {
  const std::string more = vertex.count > 1 ? concatenate(" and ", vertex.count - 1, " more") : "";
  if (vertex.operators.empty()) {
    const std::string role = vertex.kind == Vertex::Kind::input ? "input " : "output ";
    return {clipped(role + vertex.name, line_characters - more.size()) + more};
  }

  const std::string text = (vertex.steps ? tag_of(vertex) + " " : "") + vertex.operators;
  if (character_count(text + more) <= line_characters) {
    return {text + more};
  }
  const size_t cut = character_count(text) <= line_characters
                         ? text.size()
                         : text.find_last_of("+ ", line_characters);
  if (cut == std::string::npos) {
    return {clipped(text, line_characters - more.size()) + more};
  }
  return {text.substr(0, cut),
          clipped("  " + text.substr(cut), line_characters - more.size()) + more};
}

std::string percentage(double share) {
  const int64_t tenths = std::llround(1000 * share);
  return share == 0 ? "" : tenths == 0 ? "<0.1%" : concatenate(tenths / 10, ".", tenths % 10, "%");
}

const Style& style_of(const Vertex& vertex) {
  return vertex.kind == Vertex::Kind::unplanned ? unplanned_card
         : vertex.kind != Vertex::Kind::step    ? port_card
         : vertex.is_nested                     ? nested_card
                                                : step_card;
}

class GraphDrawing {
 public:
  GraphDrawing(const Dataflow& flow, Canvas& canvas) : flow_(flow), canvas_(canvas) {
    const auto computes = [](const Vertex& vertex) { return vertex.operations > 0; };
    if (std::ranges::none_of(flow.vertices, computes)) {
      work_ = &Vertex::bytes;
    }
    for (const Vertex& vertex : flow.vertices) {
      all_work_ += vertex.*work_;
      most_work_ = std::max(most_work_, vertex.*work_);
    }
    place_cards(canvas.bottom() + margin + card_gap);
  }

  /// Returns the styles that it used.
  std::vector<const Style*> draw() {
    draw_edges();
    std::ranges::for_each(flow_.repeats, [&](const Repeat& repeat) { draw_bracket(repeat); });

    std::vector<const Style*> legend = {work_ == &Vertex::bytes ? &bytes_bar : &operations_bar};
    for (size_t index = 0; index < cards_.size(); ++index) {
      const Style& style = style_of(flow_.vertices[index]);
      draw_card(flow_.vertices[index], cards_[index]);
      if (!style.meaning.empty() && std::ranges::count(legend, &style) == 0) {
        legend.push_back(&style);
      }
    }
    return legend;
  }

 private:
  struct Card {
    int64_t bottom() const { return box.y + box.height; }

    std::vector<std::string> heading;
    Box box;
    std::string from{};  // The edges that are not drawn.
    std::string to{};
  };

  void place_cards(int64_t top) {
    int64_t length = 0;
    for (const Vertex& vertex : flow_.vertices) {
      const std::vector<std::string> heading = heading_of(vertex);
      const int64_t height = (std::ssize(heading) + 1) * text_height + 2 * padding_inside;
      cards_.push_back({heading, {0, length, card_width, height}});
      length += height + card_gap;
    }

    const int64_t columns = std::min(divide_up(length, short_column), most_columns);
    int64_t column = 0;
    int64_t start = 0;
    for (Card& card : cards_) {
      if ((card.box.y + card.box.height / 2) * columns / length > column) {
        ++column;
        start = card.box.y;
      }
      card.box.x = margin + column * column_width + lanes_width;
      card.box.y += top - start;
    }
  }

  void draw_card(const Vertex& vertex, const Card& card) {
    const Box& box = card.box;
    const std::string_view colour = style_of(vertex).colour;
    canvas_.draw(box, concatenate(R"( rx="3" stroke="#777" fill=")", colour, "\""), vertex.name);

    // The longest bar fills its card, since most shares are a few percent.
    const double work = vertex.*work_;
    if (work > 0) {
      const int64_t length = std::llround(work / most_work_ * (card_width - 2));
      canvas_.fill({box.x + 1, card.bottom() - padding_inside - 1, std::max<int64_t>(length, 1),
                    padding_inside},
                   operations_bar);
    }

    const int64_t left = box.x + padding_inside;
    const int64_t right = box.x + box.width - padding_inside;
    int64_t middle = box.y + padding_inside / 2 + text_height / 2;
    for (const std::string& line : card.heading) {
      canvas_.write(left, middle, line, bold);
      middle += text_height;
    }
    const std::string share = percentage(work > 0 ? work / all_work_ : 0);
    canvas_.write(left, middle, clipped(vertex.result, line_characters - share.size() - 1));
    canvas_.write(right, middle, share, flush_right);

    constexpr size_t note_characters = 21;
    canvas_.write(box.x, box.y - card_gap / 2 - 1, clipped(card.from, note_characters), note_start);
    canvas_.write(box.x + box.width, card.bottom() + card_gap / 2 - 1,
                  clipped(card.to, note_characters), note_end);
    canvas_.cover({box.x, box.y, box.width, box.height + card_gap});
  }

  void draw_edges() {
    // For each source, its further readers in the same column, which share a lane.
    std::vector<std::vector<int64_t>> branches(cards_.size());
    for (int64_t reader = 0; reader < std::ssize(cards_); ++reader) {
      for (const int64_t source : flow_.vertices[reader].sources) {
        const Card& card = cards_[source];
        if (card.box.x != cards_[reader].box.x) {
          note_edge(source, reader);
        } else if (source + 1 == reader) {
          canvas_.draw({card.box.x + card_width / 2 - 1, card.bottom(), 2, card_gap}, ink);
        } else {
          branches[source].push_back(reader);
        }
      }
    }

    // Later sources choose first, which leaves the outer lanes to the edges that enclose them.
    std::vector<int64_t> taken_from(most_lanes, std::ssize(cards_));
    for (int64_t source = std::ssize(cards_) - 1; source >= 0; --source) {
      const std::vector<int64_t>& readers = branches[source];
      if (readers.empty()) {
        continue;
      }
      const auto lane =
          std::ranges::find_if(taken_from, [&](int64_t first) { return first >= readers.back(); });
      if (lane == taken_from.end()) {
        std::ranges::for_each(readers, [&](int64_t reader) { note_edge(source, reader); });
      } else {
        *lane = source;
        draw_branch(source, readers, (lane - taken_from.begin() + 1) * lane_width);
      }
    }
  }

  // It leaves a card near the bottom, and enters the others near the top.
  void draw_branch(int64_t source, const std::vector<int64_t>& readers, int64_t reach) {
    constexpr int64_t inset = 10;
    const int64_t x = cards_[source].box.x - reach;
    const int64_t start = cards_[source].bottom() - inset;
    canvas_.draw({x, start, reach, 1}, ink);
    canvas_.draw({x, start, 1, cards_[readers.back()].box.y + inset - start}, ink);
    for (const int64_t reader : readers) {
      canvas_.draw({x, cards_[reader].box.y + inset, reach, 1}, ink);
    }
  }

  void note_edge(int64_t source, int64_t reader) {
    std::string& from = cards_[reader].from;
    std::string& to = cards_[source].to;
    from += (from.empty() ? "from " : ", ") + tag_of(flow_.vertices[source]);
    to += (to.empty() ? "to " : ", ") + tag_of(flow_.vertices[reader]);
  }

  // One piece in each column that the repeat touches.
  void draw_bracket(const Repeat& repeat) {
    for (int64_t first = repeat.vertices.first, last = first; first <= repeat.vertices.last;
         first = ++last) {
      const Box& box = cards_[first].box;
      while (last < repeat.vertices.last && cards_[last + 1].box.x == box.x) {
        ++last;
      }
      const Box bar = {box.x + card_width + padding_inside, box.y, 3,
                       cards_[last].bottom() - box.y};
      canvas_.draw(bar, ink);
      canvas_.write_line(bar.x + 2 * bar.width, bar.y + (bar.height - line_height) / 2,
                         concatenate("×", repeat.times), bold);
    }
  }

  const Dataflow& flow_;
  Canvas& canvas_;
  double Vertex::*work_ = &Vertex::operations;
  double all_work_ = 0;
  double most_work_ = 0;
  std::vector<Card> cards_;
};

// Time runs to the right, and addresses downwards.
void draw_arena_blocks(const graph::Plan& plan, Canvas& canvas) {
  const int64_t steps = std::ssize(plan.steps);
  canvas.write_line(margin, canvas.bottom() + margin / 2,
                    concatenate("The arena, from step 0 (left) to step ", steps - 1), bold);

  const Box frame = {margin, canvas.bottom() + padding_inside, canvas.right() - margin,
                     arena_height};
  const auto x_of = [&](int64_t step) { return frame.x + step * frame.width / steps; };
  const auto y_of = [&](int64_t byte) {
    return frame.y + static_cast<int64_t>(Wide{byte} * frame.height / plan.arena_bytes);
  };

  canvas.draw(frame, R"( fill="#f4f4f4")");
  for (const Life& life : arena_lives(plan)) {
    const graph::Storage& storage = plan.storages[life.storage];
    const int64_t x = x_of(life.steps.first);
    const int64_t y = y_of(storage.position);
    canvas.fill({x, y, std::max<int64_t>(x_of(life.steps.last + 1) - x - 1, 1),
                 std::max<int64_t>(y_of(storage.position + storage.bytes) - y - 1, 1)},
                is_scratch(plan, life) ? scratch_block : tensor_block);
  }
}

}  // namespace

std::string network_picture(const std::vector<std::string>& captions, const Dataflow& flow,
                            const graph::Plan& plan) {
  const Dataflow shown = condensed(flow, most_vertices);
  Canvas canvas(captions);
  std::vector<const Style*> legend = GraphDrawing(shown, canvas).draw();
  if (plan.arena_bytes > 0) {
    draw_arena_blocks(plan, canvas);
    legend.insert(legend.end(), {&tensor_block, &scratch_block});
  }

  canvas.start_legend();
  for (const Style* style : legend) {
    canvas.fill(canvas.add_to_legend(style->meaning), *style);
  }
  if (!shown.repeats.empty()) {
    canvas.write_line(
        margin, canvas.bottom(),
        "×N: the same operators and shapes N times in a row, with the share of all N");
  }
  return canvas.finish();
}

}  // namespace stridewise::explain
