// JSON values whose strings may hold any bytes.
#ifndef PICKET_BASE_JSON_H_
#define PICKET_BASE_JSON_H_

#include <nlohmann/json.hpp>
#include <string>

namespace picket {

using Json = nlohmann::ordered_json;

// One line, without a newline. A string, or a list of them, that is not UTF-8 is written with
// replacement characters, and its bytes go into a sibling field "<name>_base64".
std::string ToLine(Json value);

// The reverse: texts get their bytes back from such siblings. Null if the line is not JSON.
Json FromLine(const std::string& line);

// The field, or `otherwise` where it is missing or of another type.
std::string TextOf(const Json& object, const char* key, const std::string& otherwise = "");
int64_t NumberOf(const Json& object, const char* key, int64_t otherwise = 0);
std::vector<std::string> TextsOf(const Json& object, const char* key);
// The field, or null.
const Json& FieldOf(const Json& object, const char* key);

}  // namespace picket

#endif  // PICKET_BASE_JSON_H_
