#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace dogear::coordinator {

// How far the long jobs have got, in words, for their callers to show. Any thread may use it.
class Activity {
 public:
  // One job's part, which goes with it.
  class Line {
   public:
    Line(Activity& activity, std::string caller) : activity_(activity), caller_(std::move(caller)) {}
    Line(Line&&) = delete;
    ~Line() {
      const std::scoped_lock lock(activity_.mutex_);
      activity_.lines_.erase(this);
    }

    void set(std::string text) const {
      const std::scoped_lock lock(activity_.mutex_);
      activity_.lines_[this] = std::move(text);
    }

    // Those of all jobs of the same caller.
    std::vector<std::string> of_same_caller() const {
      const std::scoped_lock lock(activity_.mutex_);
      std::vector<std::string> texts;
      for (const auto& [line, text] : activity_.lines_) {
        if (line->caller_ == caller_) texts.push_back(text);
      }
      return texts;
    }

   private:
    Activity& activity_;
    const std::string caller_;
  };

 private:
  std::mutex mutex_;
  std::map<const Line*, std::string> lines_;
};

}  // namespace dogear::coordinator
