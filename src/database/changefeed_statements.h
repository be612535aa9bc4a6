#pragma once

// The actions of ALTER TABLE that concern changefeeds. They change `table` and put its topics into `edit`.

#include <string>

#include "database/context.h"
#include "types/calendar.h"

namespace freshet {

inline constexpr int64_t kLongestChangefeedRetentionMicros = 30 * kMicrosPerDay;

// False if the table's changefeed of that name `exists` and IF NOT EXISTS keeps it. Throws if the name or the
// topic's path is taken.
bool IsNewChangefeed(const Schema& schema, const ast::AddChangefeed& action, std::string_view table_path,
                     const TopicDef& topic, bool exists);
void AddChangefeed(const StatementContext& context, const ast::AddChangefeed& action, CatalogEdit& edit,
                   TableDef& table);
void DropChangefeed(const ast::DropChangefeed& action, CatalogEdit& edit, TableDef& table);

// The changefeed of `table` that fills `topic`.
const ChangefeedDef& ChangefeedOf(const TableDef& table, const TopicDef& topic);
std::string_view FormatName(ChangefeedFormat format);
std::string_view ModeName(ChangefeedMode mode);

// The statements that add it to its table again, with its consumers.
std::string ChangefeedScript(const Schema& schema, const TableDef& table, const ChangefeedDef& changefeed);

}  // namespace freshet
