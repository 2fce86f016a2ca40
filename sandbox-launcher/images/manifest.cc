#include "sandbox-launcher/images/manifest.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "audit/trail/node_key.h"
#include "base/architecture.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"

namespace picket {
namespace {

constexpr size_t kMaxDocumentBytes = 4 << 20;
constexpr size_t kMaxLayers = 256;
constexpr int kMaxHops = 8;

absl::StatusOr<Json> Parse(const std::string& text, absl::string_view name) {
  constexpr int kDeepest = 64;
  bool too_deep = false;
  Json parsed = Json::parse(
      text,
      [&too_deep](int depth, auto /*event*/, Json& /*value*/) {
        return !(too_deep |= depth > kDeepest);
      },
      false);
  if (parsed.is_discarded() || too_deep) return Error(name, " is not the JSON of an image");
  return parsed;
}

absl::StatusOr<std::string> ReadDocument(const ImageStore& store, const std::string& name) {
  ASSIGN_OR_RETURN(const ByteSource bytes, store.Open(name));
  absl::StatusOr<std::string> text = ReadWhole(bytes, kMaxDocumentBytes);
  return text.ok() ? text : Error(name, ": ", text.status().message());
}

// An OCI layout has its blobs in folders, and skopeo's `dir:` has them at the top.
enum class BlobNames { kLayout, kFlat };

std::string BlobOf(const Json& descriptor, BlobNames names = BlobNames::kLayout) {
  const std::string digest = TextOf(descriptor, "digest");
  return names == BlobNames::kFlat ? digest.substr(digest.find(':') + 1)
                                   : "blobs/" + absl::StrReplaceAll(digest, {{":", "/"}});
}

absl::StatusOr<std::string> ReadBlob(const ImageStore& store, const Json& descriptor,
                                     BlobNames names = BlobNames::kLayout) {
  const std::string name = BlobOf(descriptor, names);
  ASSIGN_OR_RETURN(std::string text, ReadDocument(store, name));
  if ("sha256:" + Sha256(text) != TextOf(descriptor, "digest"))
    return Error(name, " does not have its SHA-256 digest; the image is damaged");
  return text;
}

std::vector<std::string> TagsOf(const Json& entry) {
  std::vector<std::string> tags = TextsOf(entry, "RepoTags");
  for (const char* key : {"org.opencontainers.image.ref.name", "io.containerd.image.name"}) {
    if (std::string tag = TextOf(FieldOf(entry, "annotations"), key); !tag.empty())
      tags.push_back(std::move(tag));
  }
  return tags;
}

// Of an index, or of docker's manifest.json.
absl::StatusOr<Json> Choose(const Json& entries, const std::string& tag) {
  std::vector<Json> chosen;
  std::vector<std::string> all_tags;
  for (const Json& entry : entries.is_array() ? entries : Json::array()) {
    const Json& platform = FieldOf(entry, "platform");
    if (TextOf(platform, "architecture", kArchitecture) != kArchitecture ||
        TextOf(platform, "os", "linux") != "linux")
      continue;
    const std::vector<std::string> tags = TagsOf(entry);
    all_tags.insert(all_tags.end(), tags.begin(), tags.end());
    const auto fits = [&tag](const std::string& name) {
      return name == tag || absl::EndsWith(name, ":" + tag) || absl::EndsWith(name, "/" + tag);
    };
    // One image may be listed under several tags.
    const bool known = !chosen.empty() && entry.contains("digest") &&
                       TextOf(entry, "digest") == TextOf(chosen[0], "digest");
    if (!known && (tag.empty() || std::any_of(tags.begin(), tags.end(), fits)))
      chosen.push_back(entry);
  }
  if (chosen.size() == 1 || (!chosen.empty() && all_tags.empty())) return chosen[0];
  if (all_tags.empty() && tag.empty()) return Error("it has no image for linux/", kArchitecture);
  return Error(chosen.empty() ? "it has no image tagged " + Quoted(tag) : "it has several images",
               "; add :TAG to its path, with one of: ", absl::StrJoin(all_tags, ", "));
}

absl::Status NameLayers(const std::vector<std::string>& names, Manifest& manifest) {
  if (names.size() != manifest.layers.size())
    return Error("its manifest and its configuration list different layers");
  for (size_t i = 0; i < names.size(); ++i) manifest.layers[i].name = names[i];
  return absl::OkStatus();
}

absl::StatusOr<Manifest> FromManifest(const ImageStore& store, const Json& document,
                                      BlobNames blob_names) {
  if (!FieldOf(document, "layers").is_array()) return Error("it has no manifest with layers");
  ASSIGN_OR_RETURN(const std::string config,
                   ReadBlob(store, FieldOf(document, "config"), blob_names));
  ASSIGN_OR_RETURN(Manifest manifest, ReadConfiguration(config));
  std::vector<std::string> names;
  for (const Json& layer : document["layers"]) names.push_back(BlobOf(layer, blob_names));
  RETURN_IF_ERROR(NameLayers(names, manifest));
  return manifest;
}

absl::StatusOr<Manifest> FromIndex(const ImageStore& store, Json document, std::string tag) {
  Json descriptor;
  for (int hops = 0; hops < kMaxHops && document.contains("manifests"); ++hops) {
    ASSIGN_OR_RETURN(descriptor, Choose(document["manifests"], std::exchange(tag, "")));
    ASSIGN_OR_RETURN(const std::string text, ReadBlob(store, descriptor));
    ASSIGN_OR_RETURN(document, Parse(text, BlobOf(descriptor)));
  }
  ASSIGN_OR_RETURN(Manifest manifest, FromManifest(store, document, BlobNames::kLayout));
  manifest.digest = TextOf(descriptor, "digest");
  return manifest;
}

absl::StatusOr<Manifest> FromDocker(const ImageStore& store, const Json& document,
                                    const std::string& tag) {
  ASSIGN_OR_RETURN(const Json entry, Choose(document, tag));
  ASSIGN_OR_RETURN(const std::string config, ReadDocument(store, TextOf(entry, "Config")));
  ASSIGN_OR_RETURN(Manifest manifest, ReadConfiguration(config));
  RETURN_IF_ERROR(NameLayers(TextsOf(entry, "Layers"), manifest));
  return manifest;
}

}  // namespace

absl::StatusOr<ImageStore> ImageStore::At(const std::string& path) {
  ImageStore store;
  store.path_ = path;
  ASSIGN_OR_RETURN(store.top_, picket::Open(path, O_PATH));
  struct stat info{};
  fstat(store.top_.get(), &info);
  store.is_folder_ = S_ISDIR(info.st_mode);
  if (!store.is_folder_ && !S_ISREG(info.st_mode))
    return Error(path, " is neither a folder nor a file");
  return store;
}

absl::StatusOr<ByteSource> ImageStore::Open(const std::string& name) const {
  if (is_folder_) {
    Fd file = OpenResolving(top_.get(), name, O_RDONLY | O_NONBLOCK, RESOLVE_BENEATH);
    if (!file.valid()) return ErrnoError("cannot open ", name, " in ", path_);
    return BytesOf(std::move(file));
  }
  std::string wanted = AbsolutePath(name, "/");
  // Docker stores a repeated layer as a link.
  for (int hops = 0; hops < kMaxHops; ++hops) {
    ASSIGN_OR_RETURN(Fd file, picket::Open(PathOfFd(top_.get()), O_RDONLY));
    const auto reader = ArchiveReader::Open(std::move(file));
    absl::StatusOr<archive_entry*> entry = reader.ok() ? (*reader)->Next() : reader.status();
    while (entry.ok() && *entry != nullptr &&
           AbsolutePath(archive_entry_pathname(*entry), "/") != wanted)
      entry = (*reader)->Next();
    if (!entry.ok()) return Error(path_, " is not a whole tar file: ", entry.status().message());
    if (*entry == nullptr) break;
    if (const char* target = archive_entry_symlink(*entry)) {
      wanted = AbsolutePath(target, ParentOf(wanted));
    } else if (const char* other = archive_entry_hardlink(*entry)) {
      wanted = AbsolutePath(other, "/");
    } else {
      return ByteSource(
          [reader = *reader](std::span<char> buffer) { return reader->Read(buffer); });
    }
  }
  return absl::NotFoundError(absl::StrCat(path_, " has no ", name));
}

absl::StatusOr<Manifest> ReadConfiguration(const std::string& text) {
  ASSIGN_OR_RETURN(const Json config, Parse(text, "its configuration"));
  const std::string platform = absl::StrCat(TextOf(config, "os", "linux"), "/",
                                            TextOf(config, "architecture", kArchitecture));
  if (platform != absl::StrCat("linux/", kArchitecture))
    return Error("it is built for ", platform, ", not linux/", kArchitecture);
  const std::string id = "sha256:" + Sha256(text);
  Manifest manifest{
      .digest = id, .id = id, .environment = TextsOf(FieldOf(config, "config"), "Env")};
  std::erase_if(manifest.environment,
                [](const std::string& entry) { return absl::StrContains(entry, '\0'); });
  for (std::string& digest : TextsOf(FieldOf(config, "rootfs"), "diff_ids"))
    manifest.layers.push_back({.content_digest = std::move(digest)});
  if (manifest.layers.size() > kMaxLayers)
    return Error("it is past the limit of ", kMaxLayers, " layers");
  return manifest;
}

absl::StatusOr<Manifest> ReadManifest(const ImageStore& store, const std::string& tag) {
  for (const std::string name : {"index.json", "manifest.json"}) {
    const absl::StatusOr<std::string> text = ReadDocument(store, name);
    if (absl::IsNotFound(text.status())) continue;
    RETURN_IF_ERROR(text.status());
    ASSIGN_OR_RETURN(Json document, Parse(*text, name));
    if (name == "index.json") return FromIndex(store, std::move(document), tag);
    return document.is_object() ? FromManifest(store, document, BlobNames::kFlat)
                                : FromDocker(store, document, tag);
  }
  return Error(
      "it has neither index.json nor manifest.json; unpack an archive of a root folder first");
}

}  // namespace picket
