#pragma once

#include <boost/json/object.hpp>

namespace dogear::cli {

// Prints the table of an answer's "differences", if it has any. `kept_title` heads the column of the side that is kept.
void show_differences(const boost::json::object& answer, const char* kept_title);

}  // namespace dogear::cli
