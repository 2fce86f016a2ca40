// The files of this folder, compiled into the program.
#ifndef PICKET_AUDIT_REPORT_PAGE_H_
#define PICKET_AUDIT_REPORT_PAGE_H_

namespace picket {

extern const char* const kReportPage;
extern const char* const kReportStyle;
extern const char* const kReportScript;

}  // namespace picket

#endif  // PICKET_AUDIT_REPORT_PAGE_H_
