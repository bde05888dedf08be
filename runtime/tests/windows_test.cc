// windows_test MODEL: edgeflow.dll in a program that knows nothing of UTF-8, in an empty folder.
#include <windows.h>

#include "sample_model.h"

namespace {

void check_opens(const std::string& path) {
  const Model model(path.c_str());
  CHECK(count(Interpreter(model).handle, 2) == 2);
}

void paths_are_utf8(const wchar_t* original) {
  CHECK(GetACP() != CP_UTF8);
  CHECK(CopyFileW(original, L"\u6570 \U0001F522.eflow", TRUE));
  check_opens("\xE6\x95\xB0 \xF0\x9F\x94\xA2.eflow");
  ef_model* none = nullptr;
  CHECK_FAILS(ef_model_open("caf\xE9.eflow", 0, &none), EF_BAD_MODEL, "not UTF-8");
  CHECK_FAILS(ef_model_open("NUL", 0, &none), EF_BAD_MODEL, "not a file");
  CHECK_FAILS(ef_model_open("", 0, &none), EF_BAD_MODEL, "No such file");
}

void paths_may_be_long(const wchar_t* original) {
  wchar_t here[MAX_PATH];
  CHECK(GetCurrentDirectoryW(MAX_PATH, here));
  const std::wstring folder = LR"(\\?\)" + std::wstring(here) + L'\\' + std::wstring(200, 'a');
  CHECK(CreateDirectoryW(folder.c_str(), nullptr));
  CHECK(CopyFileW(original, (folder + L'\\' + std::wstring(200, 'b')).c_str(), TRUE));
  check_opens(std::string(200, 'a') + "/./" + std::string(200, 'b'));
}

void a_mapped_file_can_make_way_for_another(const wchar_t* original) {
  CHECK(CopyFileW(original, L"used.eflow", TRUE));
  const Model model("used.eflow");
  CHECK(MoveFileW(L"used.eflow", L"old.eflow"));
  CHECK_OK(run_product(Interpreter(model).handle, 3));
}

void a_locked_file_is_refused_with_the_cause(const wchar_t* original) {
  CHECK(CopyFileW(original, L"locked.eflow", TRUE));
  HANDLE file = CreateFileW(L"locked.eflow", GENERIC_READ, 0, nullptr, OPEN_EXISTING, 0, nullptr);
  ef_model* none = nullptr;
  CHECK_FAILS(ef_model_open("locked.eflow", 0, &none), EF_BAD_MODEL, ". (Windows error 32)");
  CloseHandle(file);
}

void a_variable_set_by_the_app_is_seen() {
  CHECK(SetEnvironmentVariableW(L"EDGEFLOW_ISA", L"portable"));
  CHECK(std::string(ef_instruction_set()) == "portable");
}

void threads_follow_the_affinity() {
  DWORD_PTR allowed = 0;
  DWORD_PTR present = 0;
  CHECK(GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present));
  CHECK(ef_usable_cores() == __builtin_popcountll(allowed));
  const DWORD_PTR lowest = allowed & (0 - allowed);
  CHECK(SetProcessAffinityMask(GetCurrentProcess(), lowest));
  CHECK(ef_usable_cores() == 1);
}

}  // namespace

int wmain(int argc, wchar_t** argv) {
  CHECK(argc == 2);
  paths_are_utf8(argv[1]);
  paths_may_be_long(argv[1]);
  a_mapped_file_can_make_way_for_another(argv[1]);
  a_locked_file_is_refused_with_the_cause(argv[1]);
  a_variable_set_by_the_app_is_seen();
  threads_follow_the_affinity();
  return 0;
}
