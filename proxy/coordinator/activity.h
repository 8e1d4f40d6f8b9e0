#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace dogear::coordinator {

// The progress of long-running jobs, as lines of text that their callers can show. Thread-safe.
class Activity {
 public:
  // One job's line. It is removed when this object is destroyed.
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

    // The lines of all running jobs that have the same caller as this one.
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
