#include "host/use/report/layout.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "host/base/file/authorship.hpp"
#include "host/use/report/markup.hpp"

namespace credence::report {

namespace {

constexpr std::size_t kMostDrawn = 48;

constexpr std::string_view kStyle = R"(
body { margin: 0; background: #f5f6f8; color: #1b2330; font: 15px/1.5 system-ui, sans-serif }
main { max-width: 1060px; margin: auto; padding: 28px 20px 48px; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 26px }
h2 { margin: 32px 0 0; font-size: 19px }
p { margin: 2px 0 12px; color: #475467 }
.cards { display: grid; gap: 14px; grid-template-columns: repeat(auto-fill, minmax(min(100%, 400px), 1fr)); align-items: start }
.cards + .cards, .cards + .card { margin-top: 14px }
.tiles { display: grid; gap: 14px; grid-template-columns: repeat(auto-fit, minmax(230px, 1fr)); margin: 18px 0 14px }
.card { background: #fff; border: 1px solid #e4e7ec; border-radius: 8px; overflow-x: auto }
.card > svg { display: block; width: 100%; height: auto }
.tiles .card { padding: 12px 16px; color: #475467 }
.tiles b { display: block; font-size: 28px; line-height: 1.3; color: #1d5fbf }
.tiles em { font-style: normal; font-weight: 600; color: #b45309 }
.warning { padding: 8px 14px; border-left: 4px solid #d9731a; border-radius: 4px; background: #fdf3e7; color: #1b2330 }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: 6px 16px; text-align: right }
th { color: #667085; font-size: 13px; font-weight: 600 }
th:first-child, td:first-child { text-align: left }
tr + tr { border-top: 1px solid #eef0f3 }
@media (max-width: 500px) {
  main { padding: 16px 6px 32px }
  h1 { font-size: 21px }
  table, th { font-size: 12px }
  tr { display: flex; flex-wrap: wrap; padding: 4px 6px }
  th, td { flex: 1; padding: 1px }
  th:first-child, td:first-child { flex-basis: 100%; overflow-wrap: anywhere }
  .card > svg { font-size: 14px }
}
)";

}  // namespace

std::string card(std::string_view content) { return fmt::format("<div class=\"card\">{}</div>\n", content); }

std::string table_card(const PlainTable& table, std::optional<std::size_t> chosen) {
  std::string html;
  for (std::size_t row = 0; row < table.size(); ++row) {
    html += "<tr>";
    for (const std::string& cell : table[row])
      html += row == 0        ? "<th>" + escape(cell) + "</th>"
              : row == chosen ? "<td><b>" + escape(cell) + "</b></td>"
                              : "<td>" + escape(cell) + "</td>";
    html += "</tr>\n";
  }
  return table.empty() ? "" : card("<table>\n" + html + "</table>");
}

std::string grid(std::string_view cards) { return fmt::format("<div class=\"cards\">\n{}</div>\n", cards); }

std::string section(std::string_view title, std::string_view lead, std::string_view cards) {
  return fmt::format("<h2>{}</h2>\n<p>{}</p>\n{}", title, lead, grid(cards));
}

std::string cards_of_each(std::size_t count, std::string_view what,
                          const std::function<std::string(std::size_t)>& cards_of) {
  std::string cards;
  for (std::size_t i = 0; i < std::min(count, kMostDrawn); ++i) cards += cards_of(i);
  if (count > kMostDrawn)
    cards += fmt::format("<p>{} more {} are not drawn.</p>\n", count - kMostDrawn, what);
  return cards;
}

std::string warning_boxes(std::span<const Warning> warnings) {
  std::string html;
  for (const std::string& warning : warnings)
    html += fmt::format("<p class=\"warning\">Warning: {}</p>\n", escape(warning));
  return html;
}

std::string document(const Sources& sources, std::size_t rows, std::string_view body, std::string_view kind) {
  std::vector<std::string> files;
  for (const std::filesystem::path& path : sources.data) files.push_back(path.filename().string());
  std::string lead = fmt::format("Scored on {} rows of {}.", rows, fmt::join(files, ", "));
  if (!kind.empty()) lead += fmt::format(" The model: {}.", kind);
  return document(sources.model.filename().string(), lead, body);
}

std::string document(std::string_view name, std::string_view lead, std::string_view body) {
  const std::string heading = fmt::format("<h1>{}</h1>\n<p>{}</p>\n", escape(name), escape(lead));
  return detail::sealed(fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="generator" content="{}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{} · Credence report</title>
<style>{}</style>
</head>
<body><main>
{}{}</main></body>
</html>
)",
                                    detail::kBlankSeal, escape(name), kStyle, heading, body));
}

}  // namespace credence::report
