// DescribeConfigs, at the one version that dogear asks for itself.
#pragma once

#include "protocol/apis.h"

namespace dogear::protocol {

constexpr int8_t topic_resource = 2;
constexpr int8_t group_resource = 32;
constexpr int8_t set_for_the_group = 8;  // an entry's `source`: Kafka's DYNAMIC_GROUP_CONFIG

struct DescribeConfigsResponse {
  struct Synonym {
    std::string name;
    std::optional<std::string> value;
    int8_t source = -1;

    static void fields(auto& wire, auto& self) {
      wire(self.name);
      wire(self.value);
      wire(self.source);
    }
  };

  struct Entry {
    std::string name;
    std::optional<std::string> value;
    bool read_only = false;
    int8_t source = -1;
    bool sensitive = false;
    std::vector<Synonym> synonyms;
    int8_t type = 0;
    std::optional<std::string> documentation;

    static void fields(auto& wire, auto& self) {
      wire(self.name);
      wire(self.value);
      wire(self.read_only);
      wire(self.source);
      wire(self.sensitive);
      wire(self.synonyms);
      wire(self.type);
      wire(self.documentation);
    }
  };

  struct Resource {
    Error error{};
    std::optional<std::string> message;
    int8_t type = 0;
    std::string name;
    std::vector<Entry> entries;

    static void fields(auto& wire, auto& self) {
      wire(self.error);
      wire(self.message);
      wire(self.type);
      wire(self.name);
      wire(self.entries);
    }
  };

  Timeout throttle{};
  std::vector<Resource> resources;

  static void fields(auto& wire, auto& self) {
    wire(self.throttle);
    wire(self.resources);
  }
};

struct DescribeConfigsRequest {
  static constexpr ApiKey key = ApiKey::describe_configs;
  static constexpr Version version = 4;
  using Response = DescribeConfigsResponse;

  struct Resource {
    int8_t type = 0;
    std::string name;
    std::optional<std::vector<std::string>> keys;

    static void fields(auto& wire, auto& self) {
      wire(self.type);
      wire(self.name);
      wire(self.keys);
    }
  };

  std::vector<Resource> resources;
  bool with_synonyms = false;
  bool with_documentation = false;

  static void fields(auto& wire, auto& self) {
    wire(self.resources);
    wire(self.with_synonyms);
    wire(self.with_documentation);
  }
};

}  // namespace dogear::protocol
