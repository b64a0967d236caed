import SwiftUI

struct AboutView: View {
    private let version = Bundle.main.infoDictionary?["CFBundleShortVersionString"] as? String ?? ""

    private var aboutTitle: LocalizedStringKey { "About" }

    var body: some View {
        VStack(spacing: 16) {
            Image(systemName: "basket").font(.system(size: 52))
            versionLine
            Spacer()
        }
        .padding(.top, 32)
        .navigationTitle(aboutTitle)
    }

    private var versionLine: some View {
        Text("Version \(version)")
    }
}
