#pragma once

// DuckDB builds the results of replace() and regexp_replace() where the memory ceiling does not see them, and
// one call can square a text's size. These throw first if the text would grow past a limit.

#include <string>
#include <string_view>

namespace freshet::sql {

// replace().
std::string ReplaceText(std::string_view text, std::string_view from, std::string_view to);
// Takes the arguments of regexp_replace(). A pattern or a flag that is not valid is left for that to refuse.
void CheckRegexReplacement(std::string_view text, std::string_view pattern, std::string_view rewrite,
                           std::string_view flags);

}  // namespace freshet::sql
