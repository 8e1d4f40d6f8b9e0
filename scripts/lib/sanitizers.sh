# shellcheck shell=bash
# Sourced after common.sh, by the scripts that run the integration tests under a sanitizer.
# shellcheck disable=SC2154 # common.sh sets root and venv

# test_sanitized PRESET PYTEST_ARGUMENT...: fails if a test does, or if any dogear process leaves a report.
test_sanitized() {
  local reports=$root/build/$1/reports status=0
  need build kafka balancer browser python lint
  [[ " $* " != *" --full "* ]] || need clients
  build "$1" dogear
  rm -rf "$reports"
  mkdir "$reports"
  chmod a+w "$reports" # some tests run dogear as another user

  # librdkafka is not instrumented, so what ThreadSanitizer sees of its locking is incomplete.
  (cd "$root/tests" && DOGEAR=$root/build/$1/dogear \
    ASAN_OPTIONS="log_path=$reports/report" UBSAN_OPTIONS="log_path=$reports/report print_stacktrace=1" \
    LSAN_OPTIONS="suppressions=$root/tests/lsan-suppressions.txt print_suppressions=0" \
    TSAN_OPTIONS="log_path=$reports/report exitcode=0 suppressions=$root/tests/tsan-suppressions.txt" \
    "$venv/bin/pytest" -n 3 --dist loadgroup -m "not release_build" "${@:2}") || status=$?
  if compgen -G "$reports/report.*" >/dev/null; then
    grep -h '^SUMMARY' "$reports"/report.* | sort | uniq -c
    echo "The sanitizer's reports are in $reports" >&2
    return 1
  fi
  return "$status"
}
