#include <gmock/gmock.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <sys/resource.h>

#include <boost/algorithm/hex.hpp>
#include <csignal>
#include <fstream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "audit/trail/trail_reader.h"
#include "audit/trail/trail_writer.h"
#include "tests/support/scratch.h"

namespace picket {

namespace {

class Trail : public ::testing::Test {
 protected:
  std::vector<std::string> Lines() const {
    return absl::StrSplit(state_.Read("t.jsonl"), '\n', absl::SkipEmpty());
  }

  void ExpectChained() const {
    std::string prev(64, '0');
    int seq = 0;
    for (const std::string& line : Lines()) {
      EXPECT_EQ(Json::parse(line)["prev"], std::exchange(prev, Sha256(line)));
      EXPECT_EQ(Json::parse(line)["seq"], seq++);
    }
  }

  bool IsSigned(const std::string& line, const std::string& message) const {
    const std::unique_ptr<BIO, decltype(&BIO_free)> pem(
        BIO_new_file(state_.PathOf("node.pub").c_str(), "r"), BIO_free);
    const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
        PEM_read_bio_PUBKEY(pem.get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
    const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                          EVP_MD_CTX_free);
    const std::string signature = boost::algorithm::unhex(TextOf(Json::parse(line), "signature"));
    return EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
           EVP_DigestVerify(context.get(), reinterpret_cast<const uint8_t*>(signature.data()),
                            signature.size(), reinterpret_cast<const uint8_t*>(message.data()),
                            message.size()) == 1;
  }

  Scratch state_;
  NodeKey key_ = Must(NodeKey::Load(StateFolder(state_.path())));
  std::unique_ptr<TrailWriter> writer_ = Must(
      TrailWriter::Create(state_.PathOf("t.jsonl"), "box", absl::FromUnixSeconds(86400), 0, key_));
};

TEST(Sha256, MatchesTheStandardsVector) {
  EXPECT_EQ(Sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST_F(Trail, IsChainedAndSignedAsDocumented) {
  writer_->Add(absl::Nanoseconds(5), StartRecord());
  ASSERT_TRUE(writer_->End(absl::Seconds(2), RunResult::Exited(3)).ok());
  const std::vector<std::string> lines = Lines();
  ASSERT_EQ(lines.size(), 3U);
  ExpectChained();
  EXPECT_EQ(Json::parse(lines[0])["time"], "1970-01-02T00:00:00.000000005Z");
  EXPECT_TRUE(IsSigned(lines[1], "picket-checkpoint-v1\nbox\n1\n" + Sha256(lines[0]) + "\n"));
  std::string end = "picket-end-v1\n" + lines[2].substr(0, lines[2].rfind(",\"signature\""));
  EXPECT_TRUE(IsSigned(lines[2], end));
  end.back() = '0';
  EXPECT_FALSE(IsSigned(lines[2], end));
  EXPECT_EQ(Must(NodeKey::Load(StateFolder(state_.path()))).public_key(), key_.public_key());
}

TEST_F(Trail, KeepsBytesThatAreNotUtf8) {
  Record read;
  ASSERT_TRUE(
      read.Parse(writer_->Add({}, ExecRecord{.args = {"ok", "\xfe"}, .cwd = "/a\xff\n\""})).ok());
  EXPECT_EQ(read.As<ExecRecord>()->cwd, "/a\uFFFD\n\"");
  EXPECT_EQ(std::get<ExecRecord>(read.exact().body).cwd, "/a\xff\n\"");
  EXPECT_EQ(std::get<ExecRecord>(read.exact().body).args, (TextList{"ok", "\xfe"}));
  const Json record = read.ToJson();
  EXPECT_EQ(record["cwd"], "/a\uFFFD\n\"");
  EXPECT_EQ(record["cwd_base64"], absl::Base64Escape("/a\xff\n\""));
  EXPECT_EQ(record["args_base64"].dump(), R"(["b2s=","/g=="])");
}

TEST(Records, AreWrittenWithTheReleasedOrderAndEscapes) {
  EXPECT_EQ(
      Fields()
          .Add(FileRecord{.path = "/\x1b\t\\\"\x7f\u00e9", .exists = false, .access = {"read"}})
          .text(),
      ",\"path\":\"/\\u001B\\t\\\\\\\"\x7f\u00e9\",\"exists\":false,\"access\":[\"read\"]");
  EXPECT_EQ(
      Fields().Add(NetworkFields{.host = "", .port = 1, .outside = true, .connection_ = 2}).text(),
      R"(,"host":"","port":1,"outside":true,"connection":2)");
}

TEST(Records, FieldsThatAreMissingMalformedOrUnknownAreLeftAtTheirDefaults) {
  Record record;
  ASSERT_TRUE(
      record.Parse(R"({"seq":0,"type":"start","tier":7,"novel":{},"caller":{"name":"a"}})").ok());
  EXPECT_EQ(record.As<StartRecord>()->tier, "");
  EXPECT_EQ(record.As<StartRecord>()->caller.value_or(CallerFields()).name, "a");
  ASSERT_TRUE(
      record.Parse(R"({"seq":1,"type":"end","reason":"novel","status":"x","lost":2})").ok());
  EXPECT_EQ(record.As<StartRecord>(), nullptr);
  EXPECT_EQ(record.As<EndRecord>()->reason_name, "novel");
  EXPECT_EQ(record.As<EndRecord>()->status, std::nullopt);
  EXPECT_EQ(record.As<EndRecord>()->lost, 2);
}

TEST_F(Trail, CarriesOnAfterATornLine) {
  writer_->Add({}, StartRecord{.user = std::string(10'000, 'x')});
  ASSERT_TRUE(writer_->Flush().ok());
  std::ofstream(writer_->path(), std::ios::app) << R"({"v":1,"se)";
  ASSERT_TRUE(Must(TrailWriter::Reopen(writer_->path(), key_))->End({}, RunResult()).ok());
  EXPECT_EQ(Lines().size(), 2U);
  ExpectChained();
  EXPECT_TRUE(absl::IsAlreadyExists(TrailWriter::Reopen(writer_->path(), key_).status()));
}

TEST_F(Trail, IsSyncedOnceASignatureIsInTheFile) {
  std::vector<size_t> synced;
  writer_->SyncWith([&](const std::string&, int) { synced.push_back(Lines().size()); });
  writer_->Add({}, StartRecord());
  ASSERT_TRUE(writer_->Flush().ok());
  writer_->Checkpoint();
  ASSERT_TRUE(writer_->Flush().ok());
  ASSERT_TRUE(writer_->End({}, RunResult()).ok());
  EXPECT_THAT(synced, ::testing::ElementsAre(2, 3));
}

TEST_F(Trail, WhileItCannotBeWrittenItHoldsABoundedAmountAndCountsTheRest) {
  rlimit unlimited{};
  getrlimit(RLIMIT_FSIZE, &unlimited);
  const rlimit none{0, unlimited.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &none);
  const std::string megabyte(1 << 20, 'x');
  for (int i = 0; i < 40; ++i) writer_->Add({}, FileRecord{.path = megabyte});
  setrlimit(RLIMIT_FSIZE, &unlimited);
  std::signal(SIGXFSZ, handler);
  const uint64_t dropped = writer_->TakeDropped();
  EXPECT_EQ(writer_->unwritten_records() + dropped, 40U);
  EXPECT_GT(dropped, 0U);
  writer_->Add({}, GapRecord());
  ASSERT_TRUE(writer_->Flush().ok());
  EXPECT_EQ(Json::parse(Must(ReadLastLine(writer_->path())).text)["seq"], 40 - dropped);
}

TEST_F(Trail, TheReaderAcceptsUnknownRecordsAndNamesADamagedLine) {
  TrailReader reader = Must(TrailReader::Open(
      state_.Write("u.jsonl", "{\"seq\":0,\"type\":\"novel\",\"x\":[]}\r\n{oops\n")));
  Record record;
  EXPECT_TRUE(Must(reader.Next(record)));
  EXPECT_EQ(record.header().type, "novel");
  EXPECT_NE(record.As<UnknownRecord>(), nullptr);
  EXPECT_THAT(std::string(reader.Next(record).status().message()),
              ::testing::HasSubstr("u.jsonl:2: not JSON"));
}

}  // namespace

}  // namespace picket
