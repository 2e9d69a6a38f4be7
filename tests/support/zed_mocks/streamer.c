/* A stand-in for Stereolabs' streamer library, with its documented interface. It encodes nothing.

   MOCK_ZED_FOLDER   gets calls.jsonl, and frame-PORT with the newest frame; stream_rgb waits while "hold" is in it
   MOCK_ZED_VERSION  such as 5.4.1
   MOCK_ZED_CODES    old or new
   MOCK_ZED_ENCODER  0 for a machine with none
   MOCK_ZED_FRAMES   what stream_rgb returns, call by call; the last goes on
   MOCK_ZED_FOREIGN  an id that something else in the process holds

   An open stream binds its UDP port on loopback, and sends nothing. */

#include <arpa/inet.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct {
    int mode;
    float imu_cam_q[4], imu_cam_t[3];
    int image_width, image_height, codec_type;
    uint16_t port;
    int fps, serial_number;
    bool alpha_channel_included;
    int input_format;
    bool verbose;
    int transport_layer_mode, bitrate;
    uint16_t chunk_size;
    int gop_size;
    bool gpu_input, stream_depth;
    int depth_width, depth_height, depth_bitrate;
} Parameters;

#define AT(field, offset) _Static_assert(offsetof(Parameters, field) == offset, #field)
AT(imu_cam_q, 4); AT(imu_cam_t, 20); AT(image_width, 32); AT(image_height, 36); AT(codec_type, 40); AT(port, 44);
AT(fps, 48); AT(serial_number, 52); AT(alpha_channel_included, 56); AT(input_format, 60); AT(verbose, 64);
AT(transport_layer_mode, 68); AT(bitrate, 72); AT(chunk_size, 76); AT(gop_size, 80); AT(gpu_input, 84);
AT(stream_depth, 85); AT(depth_width, 88); AT(depth_height, 92); AT(depth_bitrate, 96);
_Static_assert(sizeof(Parameters) == 100, "size");

typedef struct { int serial_number, model, lens_type; } CameraInfo;

enum { WITHDRAWN = 21000000, IDS = 8 };
/* A ZED X, then ZED 2i units: one that is no longer valid, one with the narrow lens and two with the wide. */
static CameraInfo pool[] = {{40976320, 4, 0}, {WITHDRAWN, 3, 0}, {22000001, 3, 1}, {21000001, 3, 0}, {21000002, 3, 0}};
static struct { bool taken, open; int socket, frames; Parameters parameters; } streams[IDS];

static const char *setting(const char *name, const char *otherwise) { return getenv(name) ? getenv(name) : otherwise; }

static char *in_folder(char path[4096], const char *name, int number) {
    snprintf(path, 4096, number ? "%s/%s-%d" : "%s/%s", getenv("MOCK_ZED_FOLDER"), name, number);
    return path;
}

static void note(const char *format, ...) {
    char path[4096];
    FILE *log = fopen(in_folder(path, "calls.jsonl", 0), "a");
    va_list values;
    va_start(values, format);
    vfprintf(log, format, values);
    va_end(values);
    fputc('\n', log);
    fclose(log);
}

static int status(int old, int new) { return strcmp(setting("MOCK_ZED_CODES", "new"), "old") ? new : old; }

int getZEDSDKRuntimeVersion_C(int *major, int *minor, int *patch) {
    return sscanf(setting("MOCK_ZED_VERSION", "5.6.0"), "%d.%d.%d", major, minor, patch) == 3 ? 0 : -1;
}

CameraInfo *get_virtual_camera_info(int *count) {
    *count = sizeof pool / sizeof *pool;
    return pool;
}

bool is_sn_valid(int serial) { return serial != WITHDRAWN; }

int init_streamer(int id, const Parameters *p) {
    puts("[ZED][INFO] as the SDK does, this library talks on standard output");
    note("{\"call\": \"init\", \"id\": %d, \"mode\": %d, \"imu_cam_q\": [%g, %g, %g, %g], \"imu_cam_t\": [%g, %g, %g], "
         "\"size\": [%d, %d], \"codec\": %d, \"port\": %d, \"fps\": %d, \"serial\": %d, \"alpha\": %d, \"format\": %d, "
         "\"verbose\": %d, \"transport\": %d, \"bitrate\": %d, \"chunk\": %d, \"gop\": %d, \"gpu\": %d, "
         "\"depth\": [%d, %d, %d, %d]}",
         id, p->mode, p->imu_cam_q[0], p->imu_cam_q[1], p->imu_cam_q[2], p->imu_cam_q[3], p->imu_cam_t[0],
         p->imu_cam_t[1], p->imu_cam_t[2], p->image_width, p->image_height, p->codec_type, p->port, p->fps,
         p->serial_number, p->alpha_channel_included, p->input_format, p->verbose, p->transport_layer_mode, p->bitrate,
         p->chunk_size, p->gop_size, p->gpu_input, p->stream_depth, p->depth_width, p->depth_height, p->depth_bitrate);
    if (id < 0 || id >= IDS || streams[id].taken || id == atoi(setting("MOCK_ZED_FOREIGN", "-1"))) return status(-1, 3);
    streams[id].taken = true;
    if (!atoi(setting("MOCK_ZED_ENCODER", "1"))) return status(0, 7);

    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(p->port)};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int handle = socket(AF_INET, SOCK_DGRAM, 0);
    if (bind(handle, (struct sockaddr *)&address, sizeof address)) {
        close(handle);
        return status(0, 6);
    }
    streams[id].open = true, streams[id].socket = handle, streams[id].frames = 0, streams[id].parameters = *p;
    return status(1, 0);
}

int stream_rgb(int id, const uint8_t *left, const uint8_t *right, long long stamp, float qw, float qx, float qy,
               float qz, float ax, float ay, float az) {
    char path[4096], scratch[4096];
    if (!streams[id].open) return 9;
    note("{\"call\": \"frame\", \"id\": %d, \"stamp\": %lld, \"q\": [%.9g, %.9g, %.9g, %.9g], \"a\": [%.9g, %.9g, %.9g]}",
         id, stamp, qw, qx, qy, qz, ax, ay, az);
    while (!access(in_folder(path, "hold", 0), F_OK)) usleep(1000);

    const Parameters *p = &streams[id].parameters;
    int header[] = {p->serial_number, p->image_width, p->image_height};
    FILE *file = fopen(in_folder(scratch, "scratch", p->port), "wb");
    fwrite(header, sizeof header, 1, file);
    fwrite(left, 4, (size_t)p->image_width * p->image_height, file);
    fwrite(right, 4, (size_t)p->image_width * p->image_height, file);
    fclose(file);
    rename(scratch, in_folder(path, "frame", p->port));

    const char *codes = setting("MOCK_ZED_FRAMES", "0");
    for (int skip = streams[id].frames++; skip && strchr(codes, ','); skip--) codes = strchr(codes, ',') + 1;
    return atoi(codes);
}

void close_streamer(int id) {
    note("{\"call\": \"close\", \"id\": %d}", id);
    if (streams[id].open) close(streams[id].socket);
    streams[id].taken = streams[id].open = false;
}

void destroy_instance(void) {
    note("{\"call\": \"destroy\"}");
    for (int id = 0; id < IDS; id++) {
        if (streams[id].open) close(streams[id].socket);
        streams[id].taken = streams[id].open = false;
    }
}
