# What the command line and the Python module both show: the HTML reports and the progress line. It is not installed.
add_library(credence_report STATIC)
credence_configure(credence_report)
credence_add_folders(credence_report host/base/console host/use/report)
target_compile_options(credence_report PRIVATE -O1)
target_link_libraries(credence_report PUBLIC credence)
