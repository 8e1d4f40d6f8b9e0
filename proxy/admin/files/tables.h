// Tables with spaces between their columns, as kafka-consumer-groups and rpk print them.
#pragma once

#include "proxy/admin/files/csv.h"

namespace dogear::admin {

// Gives the rows as `read_csv` does. Under a header, a group id and a client id may have spaces of their own.
void read_table(std::string_view text, const std::function<void(const CsvRow&)>& visit);

}  // namespace dogear::admin
