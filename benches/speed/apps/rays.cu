// The twin of rays.rs.

constexpr int STACK = 32;

struct Node { float3 low, high; int first; uint16_t count, axis; };
struct Triangle { float3 a, b, c; };
struct Camera { int width, height; float3 eye; float far; };
struct Ray { float3 origin, direction, inverse; };

__device__ float3 operator-(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ float3 operator*(float3 a, float3 b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
__device__ float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ float3 cross(float3 a, float3 b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

__device__ bool enters(const Ray& ray, const Node& node, float limit) {
    float3 low = (node.low - ray.origin) * ray.inverse, high = (node.high - ray.origin) * ray.inverse;
    float near = fmaxf(fmaxf(0.0f, fminf(low.x, high.x)), fmaxf(fminf(low.y, high.y), fminf(low.z, high.z)));
    float far = fminf(fminf(limit, fmaxf(low.x, high.x)), fminf(fmaxf(low.y, high.y), fmaxf(low.z, high.z)));
    return near <= far;
}

__device__ bool hit(const Ray& ray, const Triangle& triangle, float& t) {
    float3 ab = triangle.b - triangle.a, ac = triangle.c - triangle.a, offset = ray.origin - triangle.a;
    float3 p = cross(ray.direction, ac);
    float scale = 1.0f / dot(ab, p), u = dot(offset, p) * scale;
    if (!(u >= 0.0f && u <= 1.0f)) return false;
    float3 q = cross(offset, ab);
    float v = dot(ray.direction, q) * scale;
    t = dot(ac, q) * scale;
    return v >= 0.0f && u + v <= 1.0f && t > 0.0f;
}

__global__ void trace(Camera camera, const Node* __restrict__ nodes, const Triangle* __restrict__ triangles,
                      float* __restrict__ depths) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= camera.width || y >= camera.height) return;
    float3 d = {(x + 0.5f) / camera.width - 0.5f, (y + 0.5f) / camera.height - 0.5f, 1.0f};
    Ray ray = {camera.eye, d, {1.0f / d.x, 1.0f / d.y, 1.0f / d.z}};
    int stack[STACK], height = 0;
    stack[height++] = 0;
    float nearest = camera.far;
    while (height > 0) {
        const Node& node = nodes[stack[--height]];
        if (!enters(ray, node, nearest)) continue;
        if (node.count > 0) {
            for (int i = node.first; i < node.first + node.count; i++) {
                float t;
                if (hit(ray, triangles[i], t)) nearest = fminf(nearest, t);
            }
        } else {
            int nearer = (node.axis == 0 ? d.x : node.axis == 1 ? d.y : d.z) < 0.0f;
            stack[height++] = node.first + 1 - nearer;
            stack[height++] = node.first + nearer;
        }
    }
    depths[y * camera.width + x] = nearest;
}

static void render(cudaStream_t stream, int width, int height, float x, float y, float z, float far,
                   const Node* nodes, const Triangle* triangles, float* depths) {
    Camera camera{width, height, {x, y, z}, far};
    dim3 block(16, 16), grid(blocks(width, 16), blocks(height, 16));
    trace<<<grid, block, 0, stream>>>(camera, nodes, triangles, depths);
}
EXPORT(run, render)
